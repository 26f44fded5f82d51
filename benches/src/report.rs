//! Markdown tables, on the terminal and in `results.md`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

pub struct Report {
    folder: PathBuf,
    file: File,
}

impl Report {
    pub fn new() -> Self {
        // This program is `target/release/compare`.
        let folder = std::env::current_exe().unwrap().parent().unwrap().with_file_name("bench");
        fs::create_dir_all(&folder).unwrap();
        Self { file: File::create(folder.join("results.md")).unwrap(), folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `columns` are separated by `|`, as are the cells of a row.
    pub fn table(&mut self, title: &str, columns: &str) {
        self.line(&format!("\n### {title}\n"));
        self.row(columns);
        self.line(&format!("|{}", "---|".repeat(columns.split('|').count())));
    }

    pub fn row(&mut self, cells: &str) {
        self.line(&format!("| {cells} |"));
    }

    fn line(&mut self, line: &str) {
        println!("{line}");
        writeln!(self.file, "{line}").unwrap();
    }
}

pub fn quantile(values: &[f64], fraction: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * fraction).round() as usize]
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

/// Each ratio is of two measurements made moments apart, so slow drift in the machine cancels.
pub fn median_ratio(above: &[f64], below: &[f64]) -> f64 {
    median(&above.iter().zip(below).map(|(above, below)| above / below).collect::<Vec<_>>())
}

/// With thousands separators.
pub fn grouped(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

pub fn nanos(time: f64) -> String {
    match time {
        ..1e6 => format!("{} ns", grouped(time as usize)),
        _ => format!("{:.1} ms", time / 1e6),
    }
}
