//! What a node says of itself in `INFO`.

use std::collections::BTreeMap;

pub struct Info(BTreeMap<String, String>);

impl Info {
    pub fn parse(text: &str) -> Self {
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Self(fields.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn is_cluster(&self) -> bool {
        self.get("cluster_enabled") == Some("1")
    }

    pub fn is_sentinel(&self) -> bool {
        self.get("sentinel_masters").is_some()
    }

    pub fn is_replica(&self) -> bool {
        self.get("role") == Some("slave")
    }

    pub fn is_cut_off(&self) -> bool {
        self.get("master_link_status") == Some("down")
    }

    /// `SCAN ... TYPE` came with Redis 6.
    pub fn can_scan_by_type(&self) -> bool {
        let major = self.get("redis_version").and_then(|version| version.split('.').next());
        major.and_then(|major| major.parse::<u32>().ok()).is_none_or(|major| major >= 6)
    }

    /// `None` without the module.
    pub fn rules_digest(&self) -> Option<&str> {
        self.get("expset_rules_digest")
    }

    pub fn has_module(&self) -> bool {
        self.get("expset_tracked_keys").is_some()
    }

    /// The number of each database that has keys, and how many.
    pub fn databases(&self) -> impl Iterator<Item = (i64, u64)> {
        self.0.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix("db")?.parse().ok()?, part(value, "keys")?.parse().ok()?))
        })
    }

    /// The host and port of its primary and of its replicas.
    pub fn peers(&self) -> Vec<(String, u16)> {
        let replicas = (0..).map_while(|index| self.get(&format!("slave{index}")));
        replicas
            .filter_map(|replica| part(replica, "ip").zip(part(replica, "port")))
            .chain(self.get("master_host").zip(self.get("master_port")))
            .filter_map(|(host, port)| Some((host.to_owned(), port.parse().ok()?)))
            .filter(|(_, port)| *port != 0)
            .collect()
    }
}

/// A value in `a=1,b=2`.
fn part<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    list.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
