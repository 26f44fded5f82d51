//! Pipelined load without a model. It goes on through a kill, so its readers see writes that are then lost.

use super::{Job, audit};
use crate::keys::{self, feed_of, tag_of};
use crate::router::{Command, Router, command, ran};
use crate::topology::Topology;

const PIPELINE: usize = 24;

pub struct Rush(Vec<String>);

impl Rush {
    pub fn new(owner: usize) -> Self {
        Self(keys::named("rush", owner).collect())
    }

    fn random_command(&self) -> Command {
        let key = fastrand::choice(&self.0).unwrap();
        let brief = format!("brief:{}:{}", tag_of(key), fastrand::u8(..8));
        let (member, n) = (format!("m{}", fastrand::u8(..60)), fastrand::u8(..3));
        let ttl = fastrand::choice(["0.02", "0.5", "inf"]).unwrap();
        command(&match fastrand::u16(..10_000) {
            0 => format!("DEL {}", feed_of(key).unwrap()),
            1 => format!("UNLINK {key}"),
            2..1000 => format!("EXPSET.ADD {key} {member} {ttl} VALUE v{n} HOLDER h{n}"),
            1000..1500 => format!("EXPSET.ADD {key} {member} {ttl} MAXCARD 20 TRIM GET"),
            1500..1800 => format!("EXPSET.MADD {key} {member} {ttl} m{n} 0.1"),
            1800..2100 => format!("EXPSET.RELEASE {key} {member} h{n}"),
            2100..2300 => format!("EXPSET.POP {key}"),
            2300..6000 => format!("EXPSET.ADD {brief} {member} 0.02"),
            6000..8000 => format!("EXPSET.UNION 2 {key} {brief}"),
            _ => format!("SET text:{} {member}", tag_of(key)),
        })
    }
}

impl Job for Rush {
    fn step(&mut self, router: &mut Router) {
        let commands: Vec<_> = (0..PIPELINE).map(|_| self.random_command()).collect();
        for (command, reply) in commands.iter().zip(router.pipeline(&commands).unwrap_or_default())
        {
            ran(command, &reply);
        }
    }

    fn audit(&mut self, topology: &dyn Topology) {
        for key in &self.0 {
            for server in topology.copies_of(key) {
                audit::stored_members(key, &server.ok(&format!("ZRANGE {key} 0 -1")));
            }
        }
    }
}
