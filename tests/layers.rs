//! The source keeps to the map in `docs/design.md`: imports go down it, and never in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path below `crate`. For `src/set/view.rs` it is `["set", "view"]`.
type Module = Vec<String>;

/// Each module's code, without comments and unit tests.
struct Source(BTreeMap<Module, String>);

impl Source {
    fn read() -> Self {
        let mut source = Self(BTreeMap::new());
        source.read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
        source
    }

    fn read_folder(&mut self, folder: &Path, parent: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let module = match path.file_stem().unwrap().to_str().unwrap() {
                "lib" | "mod" => parent.to_vec(),
                name => [parent, &[name.to_owned()]].concat(),
            };
            if path.is_dir() {
                self.read_folder(&path, &module);
                continue;
            }
            let text = fs::read_to_string(path).unwrap();
            let code = text.split("#[cfg(test)]\nmod ").next().unwrap();
            let lines = code.lines().map(|line| line.split("//").next().unwrap());
            self.0.insert(module, Vec::from_iter(lines).join("\n"));
        }
    }

    /// Each path in the module's `use` declarations, and whether it is re-exported.
    fn uses(&self, module: &Module) -> Vec<(Vec<String>, bool)> {
        let mut found = Vec::new();
        for statement in self.0[module].split(';') {
            let Some((before, tree)) = statement.rsplit_once("use ") else { continue };
            if before.is_empty() || before.ends_with(char::is_whitespace) {
                let is_public = before.trim_end().ends_with("pub");
                found.extend(expand(tree).iter().map(|path| (segments(path), is_public)));
            }
        }
        found
    }

    /// The module that defines what `path` names. `None` for another crate.
    fn resolve(&self, from: &Module, path: &[String]) -> Option<Module> {
        let mut module = from.clone();
        for (position, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                _ if self.0.contains_key(&child) => module = child,
                _ => {
                    let imports = self.uses(&module).into_iter().map(|(path, _)| path);
                    let mut same_name = imports.filter(|import| import.last() == Some(segment));
                    return match same_name.find(|import| import.len() > 1) {
                        Some(import) if import[0] != *segment => {
                            self.resolve(&module, &[&import[..], &path[position + 1..]].concat())
                        }
                        _ => (position > 0).then_some(module),
                    };
                }
            }
        }
        Some(module)
    }

    /// The other modules whose items each one uses. Passing an item on is no use of it.
    fn imports(&self) -> BTreeMap<&Module, BTreeSet<Module>> {
        let imports_of = |(module, code): (_, &String)| {
            let declared = self.uses(module).into_iter().filter(|(_, is_public)| !is_public);
            let statements = code.split(';').filter(|statement| !statement.contains("pub use "));
            let inline = statements
                .flat_map(|text| text.split(|c: char| !(c.is_alphanumeric() || "_:$".contains(c))))
                .filter(|word| word.contains("::") && !word.ends_with(':'))
                .map(segments);
            let paths = declared.map(|(path, _)| path).chain(inline);
            let targets = paths.filter_map(|path| self.resolve(module, &path));
            (module, targets.filter(|target| target != module).collect())
        };
        self.0.iter().map(imports_of).collect()
    }
}

/// `a::{b, c::{d, e}}` gives `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<String> {
    let Some((before, rest)) = tree.rsplit_once('{') else {
        return tree.split(',').map(str::to_owned).collect();
    };
    let (items, after) = rest.split_once('}').unwrap_or((rest, ""));
    let (before, prefix) = before.split_at(before.rfind([',', '{']).map_or(0, |at| at + 1));
    let items = items.split(',').map(str::trim).filter(|item| !item.is_empty());
    let paths = Vec::from_iter(items.map(|item| format!("{prefix}{item}")));
    expand(&format!("{before}{}{after}", paths.join(",")))
}

fn segments(path: &str) -> Vec<String> {
    let path = path.split(" as ").next().unwrap().trim();
    path.split("::").filter(|segment| *segment != "self").map(str::to_owned).collect()
}

/// The row of the map that names each file or folder of `src/`.
fn rows_of_the_map() -> BTreeMap<String, usize> {
    let page = include_str!("../docs/design.md");
    let table = page.lines().skip_while(|line| !line.starts_with('|'));
    let mut rows = BTreeMap::new();
    for (row, line) in table.take_while(|line| line.starts_with('|')).enumerate().skip(1) {
        for path in line.split('|').nth(2).unwrap().split('`').skip(1).step_by(2) {
            rows.insert(path.trim_end_matches(".rs").trim_end_matches('/').to_owned(), row);
        }
    }
    rows
}

/// The longest path on the map that the module is in.
fn place<'r>(rows: &'r BTreeMap<String, usize>, module: &Module) -> &'r String {
    let mut paths = (1..=module.len()).rev().map(|len| module[..len].join("/"));
    let path =
        paths.find(|path| rows.contains_key(path)).or(module.is_empty().then(|| "lib".into()));
    path.and_then(|path| rows.get_key_value(&path))
        .unwrap_or_else(|| panic!("{module:?} is not on the map"))
        .0
}

#[test]
fn imports_go_down_the_map() {
    let (source, rows) = (Source::read(), rows_of_the_map());
    let places = BTreeSet::from_iter(source.0.keys().map(|module| place(&rows, module)));
    assert_eq!(places, rows.keys().collect());
    let row = |module| rows[place(&rows, module)];
    for (module, targets) in source.imports() {
        for target in &targets {
            assert!(row(module) <= rows[place(&rows, target)], "{module:?} imports {target:?}");
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let source = Source::read();
    let mut imports = source.imports();
    assert!(imports[&segments("write::apply")].contains(&segments("plan::change")));
    // A file that imports nothing that is left is in no circle.
    while let Some(leaf) = (imports.iter())
        .find(|(_, targets)| targets.iter().all(|target| !imports.contains_key(target)))
        .map(|(module, _)| *module)
    {
        imports.remove(leaf);
    }
    assert!(imports.is_empty(), "these are in a circle, or lead to one: {:?}", imports.keys());
}
