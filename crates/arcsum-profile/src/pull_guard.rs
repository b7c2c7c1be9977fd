//! Keeps a pulled profile from being pushed back, which would count every run twice.

use std::collections::BTreeMap;

use arcsum_format::DataFile;
use arcsum_model::{Code, File, FilePath, FileProblem, PULL_MANIFEST};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::counts::add_arc;
use crate::estimate::refuse_estimate;
use crate::validate::list_checksum;

/// What `pull` wrote in one directory, by relative path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PullManifest {
    files: BTreeMap<String, Footprint>,
}

/// Where the counts of a pulled file are from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Provenance {
    #[default]
    Own,
    Carried,
    /// Carried, and marked as an estimate. The runtime drops that mark when it adds to the file.
    Estimated,
}

impl Provenance {
    /// The lowest provenance that an upload is refused for. Higher ones are refused too.
    pub fn refused(allow_pulled: bool) -> Self {
        if allow_pulled { Self::Estimated } else { Self::Own }
    }
}

/// Enough of a file to know it again after more runs have been added to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Footprint {
    hash: String,
    functions: u32,
    runs: u64,
    /// Sums of arc counts. The nth function goes into sum n modulo 8.
    sums: [u64; 8],
    /// When the file and its directory were created, if the file system tells.
    born: Option<(u64, u64)>,
    #[serde(default)]
    provenance: Provenance,
}

impl Footprint {
    fn of(bytes: &Bytes, born: Option<(u64, u64)>) -> Option<Self> {
        let data = DataFile::parse(bytes.clone()).ok()?;
        let mut sums = [0_u64; 8];
        for (index, arcs) in
            data.functions().flatten().filter_map(|function| function.arcs()).enumerate()
        {
            sums[index % 8] = arcs.stored().fold(sums[index % 8], add_arc);
        }
        Some(Self {
            hash: blake3::hash(&bytes[..data.end()]).to_hex()[..32].into(),
            functions: list_checksum(&data),
            runs: data.summary().runs().unwrap_or(1),
            sums,
            born,
            provenance: Provenance::Own,
        })
    }

    /// How `self` relates to what was pulled, if it does.
    fn relation_to(&self, pulled: &Self) -> Option<&'static str> {
        // The runtime adds to a file in place. So a new file in the same old directory began empty.
        let births = self.born.zip(pulled.born);
        let began_empty = births.is_some_and(|(now, then)| now.0 != then.0 && now.1 == then.1);
        if self.hash == pulled.hash {
            return (!began_empty || pulled.runs > 1).then_some("is");
        }
        let nothing_fell = self.runs >= pulled.runs
            && self.sums.iter().zip(pulled.sums).all(|(now, then)| *now >= then);
        let grew = nothing_fell && (self.runs, self.sums) != (pulled.runs, pulled.sums);
        (self.functions == pulled.functions && grew && !began_empty).then_some("has grown from")
    }
}

impl PullManifest {
    /// `place` names the manifest in the error.
    pub fn parse(bytes: &[u8], place: impl std::fmt::Display) -> Result<Self, FileProblem> {
        serde_json::from_slice(bytes).map_err(|error| {
            let detail = format!("this record of a pull cannot be read ({error}). Delete it, together with the .gcda files that were pulled");
            FileProblem::new(place, Code::Malformed, detail)
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// `born` is when the file and the manifest's directory were created, in nanoseconds.
    pub fn record(&mut self, file: &File, born: Option<(u64, u64)>) {
        self.record_as(file, born, Provenance::Own);
    }

    pub fn record_as(&mut self, file: &File, born: Option<(u64, u64)>, provenance: Provenance) {
        let provenance =
            if refuse_estimate(file).is_some() { Provenance::Estimated } else { provenance };
        let footprint =
            Footprint::of(&file.bytes, born).map(|footprint| Footprint { provenance, ..footprint });
        self.files.extend(footprint.map(|footprint| (file.path.to_string(), footprint)));
    }

    /// Forgets the files whose provenance is lower than `least`.
    #[must_use]
    pub fn at_least(mut self, least: Provenance) -> Self {
        self.files.retain(|_, footprint| footprint.provenance >= least);
        self
    }

    /// Whether `file` is just as it was pulled.
    pub fn has_unchanged(&self, file: &File) -> bool {
        let Some(pulled) = self.files.get(&file.path.to_string()) else { return false };
        Footprint::of(&file.bytes, None).is_some_and(|now| now.hash == pulled.hash)
    }

    /// The refusal of `file` if it was pulled. It lies at `relative` under the manifest's
    /// directory.
    pub fn refuses(
        &self,
        relative: &FilePath,
        file: &File,
        born: Option<(u64, u64)>,
    ) -> Option<FileProblem> {
        let pulled = self.files.get(&relative.to_string())?;
        let relation = Footprint::of(&file.bytes, born)?.relation_to(pulled)?;
        let exception = match pulled.provenance {
            Provenance::Estimated => {
                ". Some of its counts are inferred, so no option overrides this".into()
            }
            _ => format!("; --allow-pulled overrides {PULL_MANIFEST}"),
        };
        let detail = format!(
            "this file {relation} one that `arcsum pull` wrote, so its runs are counted already. Delete the pulled \
             files before training again, or use `arcsum run`{exception}"
        );
        Some(FileProblem::new(&file.path, Code::PulledProfile, detail))
    }

    /// The refusals of an archive's pulled files, going by the manifests in that archive.
    pub fn refuse_in_archive(manifests: &[File], files: &[File]) -> Vec<FileProblem> {
        Self::refuse_at_least(Provenance::Own, manifests, files)
    }

    /// As [`Self::refuse_in_archive`], for files whose provenance is at least `least`. Above
    /// [`Provenance::Own`], a damaged manifest is ignored.
    pub fn refuse_at_least(
        least: Provenance,
        manifests: &[File],
        files: &[File],
    ) -> Vec<FileProblem> {
        let mut refused = Vec::new();
        for File { path, bytes } in manifests {
            match Self::parse(bytes, path).map(|manifest| manifest.at_least(least)) {
                Err(problem) => refused.extend((least == Provenance::Own).then_some(problem)),
                Ok(manifest) => refused.extend(files.iter().filter_map(|file| {
                    let relative = file.path.as_bytes().strip_prefix(path.directory())?;
                    manifest.refuses(&FilePath::new(relative), file, None)
                })),
            }
        }
        refused
    }
}
