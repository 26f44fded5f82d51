//! Which nodes to read, so that each key is seen once, and whether all nodes agree on the rules.

use std::collections::BTreeMap;

use redis::cmd;

use super::endpoint::Endpoint;
use super::node::Node;
use crate::error::{Error, Result};

pub struct Deployment {
    pub sources: Vec<Source>,
    rule_warnings: Vec<String>,
}

pub struct Source {
    pub node: Node,
    /// Each one's number, and how many keys it has.
    pub databases: Vec<(i64, u64)>,
}

/// The nodes that are read, and the others.
type Nodes = (Vec<Node>, Vec<Result<Node>>);

impl Deployment {
    pub fn discover(endpoint: &Endpoint) -> Result<Self> {
        let first = endpoint.connect()?;
        if first.info.is_sentinel() {
            let address = first.address;
            return Err(Error::new(format!(
                "{address} is a Sentinel: name a primary or a replica"
            )));
        }
        let (read, others) = if first.info.is_cluster() {
            cluster_nodes(endpoint, first)?
        } else {
            standalone_nodes(endpoint, first)
        };
        let rule_warnings = compare_rules(&read, &others);
        let mut sources = Vec::new();
        for mut node in read {
            node.prepare_to_read()?;
            let is_wanted = |(number, _): &_| endpoint.database.is_none_or(|only| only == *number);
            let databases = node.info.databases().filter(is_wanted).collect();
            sources.push(Source { node, databases });
        }
        Ok(Self { sources, rule_warnings })
    }

    pub fn warnings(&self) -> Vec<String> {
        let limitations = self.sources.iter().flat_map(|source| limitations(&source.node));
        self.rule_warnings.iter().cloned().chain(limitations).collect()
    }
}

fn standalone_nodes(endpoint: &Endpoint, first: Node) -> Nodes {
    let peers = if first.info.has_module() { first.info.peers() } else { Vec::new() };
    (vec![first], peers.iter().map(|(host, port)| endpoint.connect_to(host, *port)).collect())
}

/// One node of each shard: a replica if the user named a replica, and if not, the primary.
fn cluster_nodes(endpoint: &Endpoint, mut first: Node) -> Result<Nodes> {
    let listing: String = first.ask(cmd("CLUSTER").arg("NODES"))?;
    let mut members: Vec<_> = listing.lines().filter_map(Member::parse).collect();
    let wants_replicas = first.info.is_replica();
    members.sort_by_key(|member| (!member.is_myself, member.is_replica != wants_replicas));
    let mut first = Some(first);
    let (mut read, mut others) = (BTreeMap::new(), Vec::new());
    let mut failures = BTreeMap::new();
    for member in &members {
        let myself = first.take_if(|_| member.is_myself);
        let node = myself.map_or_else(|| endpoint.connect_to(member.host, member.port), Ok);
        let is_needed = !read.contains_key(member.shard) && (wants_replicas || !member.is_replica);
        match node {
            Ok(node) if is_needed => _ = read.insert(member.shard, node),
            Err(error) if member.has_slots => _ = failures.insert(member.shard, error),
            other => others.push(other),
        }
    }
    for (shard, error) in failures {
        // A rule for the whole cluster cannot rest on a part of its keys.
        if !read.contains_key(shard) {
            return Err(error);
        }
        others.push(Err(error));
    }
    Ok((read.into_values().collect(), others))
}

/// A line of `CLUSTER NODES`.
struct Member<'a> {
    /// Its primary's id, or its own.
    shard: &'a str,
    host: &'a str,
    port: u16,
    is_myself: bool,
    is_replica: bool,
    has_slots: bool,
}

impl<'a> Member<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let [id, address, flags, primary, ..] = words[..] else { return None };
        let has = |wanted| flags.split(',').any(|flag| flag == wanted);
        let (ip, port) = address.split('@').next()?.rsplit_once(':')?;
        // A certificate is more often made out to the name than to the address.
        let name = address.split(',').nth(1).filter(|name| !name.is_empty());
        let member = Self {
            shard: if primary == "-" { id } else { primary },
            host: name.unwrap_or(ip),
            port: port.parse().ok()?,
            is_myself: has("myself"),
            is_replica: has("slave"),
            has_slots: words.len() > 8,
        };
        (member.has_slots || !(has("handshake") || has("noaddr"))).then_some(member)
    }
}

fn compare_rules(read: &[Node], others: &[Result<Node>]) -> Vec<String> {
    let nodes: Vec<_> = read.iter().chain(others.iter().flatten()).collect();
    if !nodes.iter().any(|node| node.info.has_module()) {
        return Vec::new();
    }
    let mut by_rules = BTreeMap::<_, Vec<&str>>::new();
    for node in nodes {
        let rules = node.info.rules_digest();
        let rules = rules.map_or("no module".into(), |digest| format!("digest {digest}"));
        by_rules.entry(rules).or_default().push(&node.address);
    }
    let camps: Vec<_> =
        by_rules.iter().map(|(rules, nodes)| format!("{rules} on {}", nodes.join(", "))).collect();
    let differ =
        (camps.len() > 1).then(|| format!("The nodes' rules differ: {}.", camps.join("; ")));
    let unseen = others.iter().filter_map(|node| node.as_ref().err());
    let unseen = unseen.map(|error| format!("One node's rules were not compared: {error}."));
    differ.into_iter().chain(unseen).collect()
}

fn limitations(node: &Node) -> impl Iterator<Item = String> {
    let found = [
        (node.info.is_cut_off(), "has lost its primary, so its data may be old"),
        (node.has_redirected, "turned some keys away, as slots are being moved: audit again later"),
        (!node.tells_memory, "has no MEMORY USAGE, so its memory counts as 0"),
    ];
    found
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, what)| format!("{} {what}.", node.address))
}
