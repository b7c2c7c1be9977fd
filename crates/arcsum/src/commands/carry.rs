use std::fs;
use std::path::{Path, PathBuf};

use arcsum_api::{
    Code, PooledBuild, Problem, ProfileInfo, Wanted, Warning, WarningCode, failed_at,
};
use arcsum_profile::{
    CarryOptions, Catalog, LocalMerge, LocalUpload, Pool, Profile, Provenance, RenderOptions,
    render_carried,
};
use arcsum_runner::files::{Listing, pulled_files};
use arcsum_store::{BundledBuild, is_bundle, read_bundle};
use clap::Args;

use crate::Result;
use crate::args::pooling::Carrying;
use crate::input::build_tree::NotesTree;
use crate::output::profile::{Delivery, FlatPaths};
use crate::ui::console::Console;

#[derive(Args)]
#[command(after_help = "The flags alone go to standard output, so FLAGS=$(arcsum carry …) works.")]
pub(crate) struct Carry {
    /// Bundles, or directories or archives that hold both notes and data; oldest first
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The directory of the new build's .gcno and object files
    #[arg(long = "for", value_name = "DIR")]
    target: PathBuf,
    #[command(flatten)]
    delivery: Delivery,
    #[command(flatten)]
    carrying: Carrying,
}

impl Carry {
    pub(crate) fn run(self, console: Console) -> Result<()> {
        let tree = NotesTree::read(&self.target, console)?;
        let (catalog, warnings) = Catalog::from_files(&tree.all_files(console)?)?;
        let mut info = ProfileInfo { warnings, ..ProfileInfo::default() };
        let mut options = CarryOptions::default();
        (options.infers, options.same_source) =
            (!self.carrying.no_infer, self.carrying.same_source);
        let (mut pool, mut misfit) = (Pool::new(&catalog, &Profile::default(), options), None);
        let mut has_races = false;
        for old in self.read_builds(&mut info.warnings, console)? {
            if let Err(problem) = pool.add(&old.profile.entries(&old.catalog), old.build.clone()) {
                let detail = format!("passed over {}: {problem}", old.build.build);
                info.warnings.push(Warning::new(WarningCode::BuildsPassedOver, detail));
                misfit = Some(problem);
                continue;
            }
            has_races |= old.has_races;
            info.position = old.build.position;
            info.uploads = info.uploads.saturating_add(old.uploads);
            info.runs = info.runs.saturating_add(old.build.runs);
        }
        info.builds = pool.builds();
        if let Some(problem) = misfit.filter(|_| info.builds.is_empty()) {
            return Err(problem);
        }

        let mut options = RenderOptions::default();
        (options.layout, options.has_no_races) = (self.delivery.layout, !has_races);
        FlatPaths { into: options.into, prefix_path: options.prefix_path } =
            self.delivery.flat_paths(tree.directory.as_deref())?;
        let rendered = render_carried(&pool.retargeted(), &catalog, &options);
        info.warnings.extend(rendered.warnings);
        (info.files, info.flags) = (rendered.files.len() as u64, rendered.flags);
        (info.matched_share, info.inferred_share) =
            (Some(pool.matched_share()), Some(pool.inferred_share()));
        self.carrying.check_usable(&info, console)?;
        self.delivery.write(&mut info, &rendered.files, console)?;
        console.hint(format_args!("carry: {}.", self.delivery.summary(&info)));
        self.delivery.print_flags(&info, console)
    }

    /// A build that is given twice counts once, at its later position.
    fn read_builds(
        &self,
        warnings: &mut Vec<Warning>,
        console: Console,
    ) -> Result<Vec<BundledBuild>> {
        let mut builds = Vec::<BundledBuild>::new();
        for path in &self.paths {
            for old in
                read_path(path, warnings, console).map_err(|problem| within(path, problem))?
            {
                let Some(known) =
                    builds.iter_mut().find(|known| known.build.build == old.build.build)
                else {
                    builds.push(old);
                    continue;
                };
                let detail = format!(
                    "{} is in {} too, and counts only once. To add up two selections of a build, bundle them as one",
                    old.build.build,
                    path.display()
                );
                warnings.push(Warning::new(WarningCode::BuildsPassedOver, detail));
                if old.build.position > known.build.position {
                    *known = old;
                }
            }
        }
        Ok(builds)
    }
}

fn within(path: &Path, mut problem: Problem) -> Problem {
    let name = path.display().to_string();
    if !problem.detail.contains(&name) {
        problem.detail = format!("{name}: {problem}");
    }
    problem
}

fn read_path(
    path: &Path,
    warnings: &mut Vec<Warning>,
    console: Console,
) -> Result<Vec<BundledBuild>> {
    let resolved = path.canonicalize().map_err(failed_at("read", path))?;
    if path.is_file() {
        let bytes = fs::read(path).map_err(failed_at("read", path))?;
        if is_bundle(&bytes) || bytes.is_empty() {
            return read_bundle(&bytes);
        }
    }
    let (catalog, _) = Catalog::from_files(&NotesTree::read(path, console)?.all_files(console)?)?;
    let inputs = Listing::of(path, Path::new(""), Wanted::Data)?.read(Wanted::Data)?;
    inputs.found.require_files(Wanted::Data, &path.display().to_string())?;
    if let Some(first) = pulled_files(&inputs, Provenance::Carried).first() {
        let detail = format!(
            "{} was itself carried from other builds, whose runs would count again",
            first.path
        );
        return Err(Problem::new(
            Code::PulledProfile,
            detail,
            "give the trees or bundles that it was made from, and write --into another directory",
        ));
    }
    let data = inputs.found.files;
    let mut merge = LocalMerge::new(Some(&catalog));
    let found = merge.add(LocalUpload::read(&data, Some(&catalog))?)?;
    let has_races = found.iter().any(|warning| warning.code == WarningCode::InconsistentFlow);
    warnings.extend(found);
    let build = PooledBuild::new(resolved.to_string_lossy().into_owned(), 0, merge.runs());
    let profile = merge.into_profile();
    let mut tree = BundledBuild::new(build, 1, catalog, profile);
    tree.has_races = has_races;
    Ok(vec![tree])
}
