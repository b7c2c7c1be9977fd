//! Collects, file by file, the functions that matching by name has left over.

use std::collections::{BTreeMap, HashSet};

use arcsum_format::FunctionNotes;

use super::matching::Match;
use super::renames::{Candidate, Candidates, Landmarks, Rename};
use super::side::{Place, Side, places};
use super::sources::SourceId;

/// Whether `new` has too little of the code of `old`, its namesake, to be more than a wrapper that
/// was left behind when that code got another name.
fn is_wrapper(new: &FunctionNotes, old: &FunctionNotes) -> bool {
    const TIMES_AS_LARGE: u32 = 4;
    old.blocks / TIMES_AS_LARGE >= new.blocks
}

/// The copies of each function, by its symbol.
type Functions<'a> = BTreeMap<&'a [u8], Vec<Place>>;

#[derive(Default)]
struct File<'a> {
    gone: Functions<'a>,
    come: Functions<'a>,
    old_landmarks: Landmarks,
    new_landmarks: Landmarks,
}

/// `counterparts` has, for each new source, the old one that is the same file.
pub(super) fn find_renames(
    old: &Side<'_, '_>,
    new: &Side<'_, '_>,
    counterparts: &[Option<SourceId>],
    matches: &[Vec<Match>],
) -> Vec<Rename> {
    let mut files = BTreeMap::<SourceId, File<'_>>::new();
    let (mut old_matched, mut new_matched) = (HashSet::new(), HashSet::new());
    for place in places(new.entries) {
        let (notes, source) = (new.notes(place), counterparts[new.source(place)]);
        for &donor in &matches[place.object][place.function].donors {
            new_matched.insert((new.source(place), &notes.name));
            if is_wrapper(notes, old.notes(donor)) {
                continue;
            }
            old_matched.insert((old.source(donor), &notes.name));
            if source == Some(old.source(donor)) {
                let (file, old_line) =
                    (files.entry(old.source(donor)).or_default(), old.notes(donor).line);
                file.old_landmarks.insert(old_line, old_line);
                file.new_landmarks.insert(notes.line, old_line);
            }
        }
    }
    for place in places(new.entries) {
        let name = &new.notes(place).name;
        if let Some(source) = counterparts[new.source(place)]
            && !new_matched.contains(&(new.source(place), name))
        {
            files.entry(source).or_default().come.entry(name).or_default().push(place);
        }
    }
    for place in places(old.entries) {
        let name = &old.notes(place).name;
        if let Some(file) = files.get_mut(&old.source(place))
            && !file.come.is_empty()
            // Matching by name has found such a namesake to be another function.
            && !file.come.contains_key(&name[..])
            && !old_matched.contains(&(old.source(place), name))
        {
            file.gone.entry(name).or_default().push(place);
        }
    }

    let mut renames = Vec::new();
    for file in files.into_values().filter(|file| !file.gone.is_empty()) {
        let gone = candidates(old, file.gone, &file.old_landmarks);
        let come = candidates(new, file.come, &file.new_landmarks);
        renames.extend(Candidates { gone, come }.pair());
    }
    renames
}

fn candidates(
    side: &Side<'_, '_>,
    functions: Functions<'_>,
    landmarks: &Landmarks,
) -> Vec<Candidate> {
    functions.into_values().filter_map(|copies| Candidate::of(side, copies, landmarks)).collect()
}
