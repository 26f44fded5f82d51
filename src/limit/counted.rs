//! A counted log: each member is one unit of cost.

use crate::error::Result;
use crate::format::call::unit_name;
use crate::format::time::Deadline;
use crate::random::Random;
use crate::server::OwnedStr;
use crate::set::SetView;
use crate::write::SetWriter;

fn unit(id: &[u8], number: usize) -> OwnedStr {
    OwnedStr::new(unit_name(id, number))
}

pub fn has_call(set: &mut SetView<'_, '_>, id: &[u8]) -> bool {
    set.contains(&unit(id, 0))
}

/// Returns the call's stored time.
pub fn record(set: &mut SetWriter<'_>, cost: usize, id: Option<&[u8]>) -> Result<Deadline> {
    // Without an ID the names are 63 random bits, as digits, which a small set stores in 8 bytes.
    let mut random = Random::default();
    let name = |number| {
        id.map_or_else(|| OwnedStr::integer((random.bits() >> 1) as i64), |id| unit(id, number))
    };
    let now = Deadline::At(set.view().now());
    add_units(set, (0..cost).map(name).collect(), now).map(|()| now)
}

fn add_units(set: &mut SetWriter<'_>, names: Vec<OwnedStr>, time: Deadline) -> Result<()> {
    set.add_all(&Vec::from_iter(names.iter().map(|name| (&**name, time)))).map(drop)
}

/// Adds or removes units at the end, so that they stay numbered from 0. False if there is no such call.
pub fn settle(set: &mut SetWriter<'_>, id: &[u8], cost: usize) -> Result<bool> {
    let mut view = set.view();
    let Some(score) = view.live_score(&unit(id, 0)) else { return Ok(false) };
    let time = view.layout().time(score);
    let surplus: Vec<_> =
        (cost..).map(|number| unit(id, number)).take_while(|name| view.contains(name)).collect();
    let missing: Vec<_> =
        (1..cost).map(|number| unit(id, number)).filter(|name| !view.contains(name)).collect();
    if !missing.is_empty() {
        add_units(set, missing, time)?;
    }
    set.remove(&Vec::from_iter(surplus.iter().map(|name| &**name))).map(|_| true)
}
