use std::collections::HashMap;

use arcsum_format::{CounterKind, Dialect, Header};
use arcsum_model::{Problem, Warning, WarningCode, counted};

use super::{FunctionPair, ObjectPair, matched_share, pair};
use crate::functions::{counts_of, demangle};
use crate::shape::SiteRecord;
use crate::validate::SEEDED_STAMP;
use crate::{Catalog, Entry, ObjectId, Profile, Shape};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Retargeted {
    /// For the objects of the new catalog.
    pub profile: Profile,
    pub without_value_profiles: bool,
    /// Some object has a profile for only part of its functions.
    pub has_gaps: bool,
    pub warnings: Vec<Warning>,
}

/// What is known of whether an object's value sites are the same in both builds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sites {
    Agree,
    Unknown,
    Differ,
}

/// Rewrites a profile for `new`. `shape_of` gives what the new build's own uploads have shown.
pub fn retarget<'s>(
    old: &[Entry<'_>],
    new: &Catalog,
    shape_of: impl Fn(ObjectId) -> Option<&'s Shape>,
    same_source: bool,
) -> Result<Retargeted, Problem> {
    let pairs = pair(old, new)?;
    let idents = |object: &ObjectPair<'_>| {
        let both = object
            .functions
            .iter()
            .filter_map(|f| Some((i64::from(f.old?.id.ident), i64::from(f.new.id.ident))));
        both.collect::<HashMap<_, _>>()
    };
    let everywhere: HashMap<_, _> = pairs.iter().flat_map(idents).collect();
    let (mut result, mut sites) = (Retargeted::default(), Sites::Agree);
    for object in &pairs {
        let carried = || object.functions.iter().filter_map(FunctionPair::rewritten);
        let Some(total) =
            object.old.and_then(|old| old.total).filter(|_| carried().next().is_some())
        else {
            continue;
        };
        // Idents are hashes and can collide; the caller's own object is the likelier home.
        let nearby = idents(object);
        let callee =
            |ident| *nearby.get(&ident).or_else(|| everywhere.get(&ident)).unwrap_or(&ident);
        let notes = object.new.notes();
        let dialect = Dialect { order: total.header.dialect.order, ..notes.dialect };
        let header = Header { dialect, stamp: notes.stamp, checksum: 0 };
        result.profile.set(object.id, total.carried(header, carried(), callee));
        result.has_gaps |= object.functions.iter().any(|f| f.old.is_none() || f.is_stale());
        sites = sites.max(compare_sites(object, shape_of(object.id)));
    }

    let stale: Vec<_> =
        pairs.iter().flat_map(|object| &object.functions).filter(|f| f.is_stale()).collect();
    let matched = matched_share(old, &pairs);
    if !stale.is_empty() || (matched < 1.0 && counts_of(old) > 0) {
        let example = stale
            .first()
            .map(|f| format!(", such as {},", demangle(&f.new.name)))
            .unwrap_or_default();
        let detail = format!(
            "{:.1}% of the counts carry over; {}{example} changed and lost the profile. `arcsum check` lists every function",
            100.0 * matched,
            counted(stale.len(), "function"),
        );
        result.warnings.push(Warning::new(WarningCode::StaleFunctions, detail));
    }
    let why_off = match sites {
        Sites::Agree => None,
        Sites::Unknown if same_source && stale.is_empty() => None,
        Sites::Unknown if same_source => {
            Some("--same-source was given, but some functions have changed")
        }
        Sites::Unknown => Some(
            "old ones crash GCC on an edited function. To keep them, give --same-source, or upload one run of the new build",
        ),
        Sites::Differ => {
            Some("the new build's value sites differ from the profile's, which would crash GCC")
        }
    };
    result.without_value_profiles = why_off.is_some();
    result.warnings.extend(why_off.map(|why| {
        Warning::new(
            WarningCode::ValueProfilesOff,
            format!("the flags turn value profiles off: {why}"),
        )
    }));
    Ok(result)
}

fn compare_sites(object: &ObjectPair<'_>, shape: Option<&Shape>) -> Sites {
    let Some(old) = object.old.and_then(|old| old.object) else { return Sites::Agree };
    let major = |object: &crate::Object| object.notes().dialect.version.number().0;
    // Without value counters of its own, the new build's upload shows nothing about its sites.
    let Some(shape) = shape.filter(|shape| shape.kinds.contains(&CounterKind::TimeProfiler)) else {
        // A seeded stamp does not change when the source does.
        let is_same_compilation =
            old.digest == object.new.digest && old.notes().stamp != SEEDED_STAMP;
        return match major(old) == major(object.new) {
            _ if is_same_compilation => Sites::Agree,
            true => Sites::Unknown,
            false => Sites::Differ,
        };
    };
    let agrees = |(function, number): (&FunctionPair<'_>, u32)| {
        function.carried().is_none_or(|total| {
            let ours = total
                .records()
                .filter(|r| r.size > 0 && function.new.implied_counters(r.kind).is_none());
            ours.map(|record| SiteRecord { function: number, kind: record.kind, size: record.size })
                .eq(shape.sites_of(number).iter().copied())
        })
    };
    if object.functions.iter().zip(0..).all(agrees) { Sites::Agree } else { Sites::Differ }
}
