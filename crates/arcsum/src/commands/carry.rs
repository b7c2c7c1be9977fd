use std::path::PathBuf;

use arcsum_api::{ProfileInfo, Warning, WarningCode};
use arcsum_profile::{CarryOptions, Catalog, Pool, Profile, RenderOptions, render_carried};
use clap::Args;

use crate::Result;
use crate::args::pooling::Carrying;
use crate::input::build_tree::NotesTree;
use crate::input::old_builds::each_build;
use crate::output::profile::{Delivery, FlatPaths, how_it_fits};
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
        each_build(&self.paths, console, &mut info.warnings, |old, warnings| {
            if let Err(problem) = pool.add(&old.profile.entries(&old.catalog), old.build.clone()) {
                let detail = format!("passed over {}: {problem}", old.build.build);
                warnings.push(Warning::new(WarningCode::BuildsPassedOver, detail));
                misfit = Some(problem);
                return;
            }
            has_races |= old.has_races;
            info.position = old.build.position;
            info.uploads = info.uploads.saturating_add(old.uploads);
            info.runs = info.runs.saturating_add(old.build.runs);
        })?;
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
        console.hint(format_args!(
            "carry: {}.{}",
            self.delivery.summary(&info),
            how_it_fits(&info)
        ));
        self.delivery.print_flags(&info, console)
    }
}
