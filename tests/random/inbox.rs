//! Copies that are kept from the messages alone, under random commands, flushes and full inboxes.

use std::collections::BTreeMap;

use fastrand::Rng;
use harness::{Reply, Server, Setup, T0};

use crate::inbox::reader::Reader;
use crate::waiting::waiter::frozen;

const KEYS: [&str; 4] = ["room:1", "room:2", "window", "adopted"];

/// Each member's value.
type Copy = BTreeMap<String, Option<String>>;

fn copy_of(list: &Reply) -> Copy {
    list.items().chunks(2).map(|pair| (pair[0].text(), pair[1].optional_text())).collect()
}

struct Watcher {
    reader: Reader,
    /// `None` until a watch has had its first snapshot.
    copies: BTreeMap<String, Option<Copy>>,
    changes: usize,
}

impl Watcher {
    fn watch(&mut self, key: &str) {
        if !self
            .reader
            .client
            .run(&self.reader.fill_in(&format!("EXPSET.WATCH {key} @")))
            .is_error()
        {
            self.copies.entry(key.into()).or_default();
        }
    }

    /// Every message has to fit the copy.
    fn read(&mut self) {
        for message in self.reader.receive() {
            let (parts, context) = (message.items(), message.to_string());
            let (kind, key) = (parts[0].text(), parts[1].text());
            let copy = self.copies.get_mut(&key).expect(&context);
            match kind.as_str() {
                "snapshot" => *copy = Some(copy_of(&parts[2])),
                "ended" => _ = self.copies.remove(&key),
                _ => {
                    let (copy, value) = (copy.as_mut().expect(&context), parts[3].optional_text());
                    let fits = match kind.as_str() {
                        "joined" => copy.insert(parts[2].text(), value).is_none(),
                        "updated" => copy
                            .insert(parts[2].text(), value.clone())
                            .is_some_and(|old| old != value),
                        _ => copy.remove(&parts[2].text()) == Some(value),
                    };
                    assert!(fits, "{context}");
                    self.changes += 1;
                }
            }
        }
    }

    /// With the timer off, a copy can also have members that have expired and are still stored.
    fn difference(&self, server: &Server, is_evicting: bool) -> Option<String> {
        self.copies.iter().find_map(|(key, copy)| {
            let list = server.run(&format!("EXPSET.MEMBERS {key} WITHVALUES"));
            let agrees = copy.clone().filter(|_| !list.is_error()).is_some_and(|mut copy| {
                let live = copy_of(&list);
                let is_stored =
                    |member| !server.ok(&format!("ZSCORE {key} {member}")).matches("nil");
                copy.retain(|member, _| {
                    is_evicting || live.contains_key(member) || !is_stored(member.clone())
                });
                copy == live
            });
            (!agrees).then(|| format!("{key} is {list}, and its copy {copy:?}"))
        })
    }
}

fn random_command(random: &mut Rng, now: i64) -> String {
    let (key, other) = (random.choice(KEYS).unwrap(), random.choice(KEYS).unwrap());
    let (member, holder) = (format!("m{}", random.u8(..8)), format!("h{}", random.u8(..3)));
    let (ttl, value) =
        (random.choice(["0.01", "0.05", "0.3", "inf"]).unwrap(), format!("v{}", random.u8(..3)));
    let options = [
        String::new(),
        format!("VALUE {value}"),
        format!("HOLDER {holder}"),
        "MAXCARD 3 TRIM".into(),
    ];
    let option = random.choice(options).unwrap();
    match random.u8(..120) {
        0..50 if key == "window" => {
            format!(
                "EXPSET.TOUCH {key} {member} {} {option}",
                if random.u8(..15) > 0 { 0.1 } else { 0.03 }
            )
        }
        0..50 => format!("EXPSET.ADD {key} {member} {ttl} {option}"),
        50..58 => format!("EXPSET.MADD {key} {member} {ttl} m{} 0.02", random.u8(..8)),
        58..66 => format!("EXPSET.PADDAT {key} {member} {} {option}", now + random.i64(-200..50)),
        66..76 => format!("EXPSET.UPDATE {key} {member} {value}"),
        76..82 => format!("EXPSET.ACQUIRE {key} {member} {ttl} {holder} VALUE {value}"),
        82..90 => format!("EXPSET.RELEASE {key} {member} {holder}"),
        90..98 => format!("EXPSET.REM {key} {member}"),
        98..102 => format!("EXPSET.POP {key} 2"),
        102..106 => format!("ZADD {key} {} {member}", now + random.i64(-50..200)),
        106..109 => format!("ZREM {key} {member}"),
        109..111 => format!("ZREMRANGEBYSCORE {key} -inf {}", now + 20),
        111..115 => format!("DEL {key}"),
        115 => format!("RENAME {key} {other}"),
        116 => format!("COPY {key} {other} REPLACE"),
        117 => format!("PEXPIRE {key} 40"),
        118 => format!("ZUNIONSTORE {key} 1 {other}"),
        _ => random.choice(["FLUSHDB", "SWAPDB 0 1", "SET room:1 text"]).unwrap().into(),
    }
}

fn copies_agree(setup: Setup, is_evicting: bool, seed: u64) {
    // There is room for about six unread changes.
    let server =
        setup.config("expset.inbox-memory 64kb").rules("adopted ADOPT ms DEADLINE").start();
    let (mut random, mut clock) = (Rng::with_seed(seed), 0);
    let mut watchers = [(); 3].map(|()| Watcher {
        reader: Reader::open(&server),
        copies: BTreeMap::new(),
        changes: 0,
    });
    for step in 0..1500 {
        let mut commands =
            Vec::from_iter((0..random.u8(1..4)).map(|_| random_command(&mut random, T0 + clock)));
        if random.u8(..8) == 0 {
            commands = [vec!["MULTI".into()], commands, vec!["EXEC".into()]].concat();
        }
        server.pipeline(commands);
        if random.u8(..4) == 0 {
            clock += random.choice([1, 10, 40]).unwrap();
            server.set_clock(clock);
        }
        for (watcher, one_in) in watchers.iter_mut().zip([1, 3, 30]) {
            let key = random.choice(KEYS).unwrap();
            if random.u8(..one_in) > 0 {
                continue;
            }
            watcher.read();
            if !watcher.copies.contains_key(key) || random.u8(..30) == 0 {
                watcher.watch(key);
            } else if random.u8(..60) == 0 {
                watcher.reader.check(&format!("EXPSET.UNWATCH {key} @ => 1"));
                watcher.copies.remove(key);
            }
        }
        for watcher in
            watchers.iter_mut().take(if step % 50 == 0 { 3 } else { usize::from(step % 3 == 0) })
        {
            harness::poll(|| {
                watcher.read();
                watcher
                    .difference(&server, is_evicting)
                    .map_or(Ok(()), |what| Err(format!("step {step}: {what}")))
            });
        }
    }
    assert!(
        watchers[0].changes > 400 && server.stat("snapshots_forced") > 20,
        "{}",
        watchers[0].changes
    );
}

#[test]
fn with_the_timer_on() {
    copies_agree(frozen(), true, 1);
}

#[test]
fn with_the_timer_off() {
    copies_agree(frozen().timer_off(), false, 2);
}
