//! Reports of a directory, against other tools and against each other.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::report::{in_turns, medians, note, report, timed};
use crate::rig::{Rig, arcsum, execute, listing, peak_megabytes_of};

/// A program's notes, with the data of one run beside them.
fn with_data(rig: &Rig, program: &str) -> PathBuf {
    let (tree, directory) = (rig.inputs.join(program), rig.fresh_path());
    fs::create_dir(&directory).unwrap();
    for file in
        [listing(&tree.join("build"), ".gcno"), listing(&tree.join("runs/001"), ".gcda")].concat()
    {
        fs::copy(&file, directory.join(file.file_name().unwrap())).unwrap();
    }
    directory
}

fn coverage(directory: &Path, sources: &Path, options: &[&str]) -> Command {
    let mut command = arcsum();
    command.arg("coverage").arg(directory).arg("--sources").arg(sources).args(options);
    command.stderr(Stdio::null());
    command
}

pub(crate) fn measure(rig: &Rig) {
    for (program, name) in [("lua", "Lua"), ("sqlite", "SQLite")] {
        let (tree, directory) = (rig.inputs.join(program), with_data(rig, program));
        let ours = |options: &[&str]| {
            timed(|| execute(&mut coverage(&directory, &tree.join("src"), options)))
        };
        let theirs = |script: &str| {
            let mut shell = Command::new("bash");
            shell.args(["-ec", script]).env("DATA", &directory).env("OUT", rig.fresh_path());
            timed(|| execute(shell.current_dir(&tree).stderr(Stdio::null())))
        };
        let [plain, narrowed, gcov] = in_turns(15, |side| match side {
            0 => timed(|| {
                execute(
                    arcsum()
                        .arg("coverage")
                        .arg(&directory)
                        .args(["--format", "lcov"])
                        .stderr(Stdio::null()),
                )
            }),
            1 => ours(&["--format", "lcov"]),
            _ => theirs("gcov -b --json-format --stdout $DATA/*.gcno"),
        });
        for (what, time) in [("a tracefile", plain), ("one with sources", narrowed)] {
            let detail = format!("{:.0} ms against {:.0} ms", time.median(), gcov.median());
            gcov.over(&time).report(&format!("{name}: {what}, against gcov"), &detail);
        }

        let base = rig.fresh_path().display().to_string();
        ours(&["--json", "--output", &base]);
        let [alone, saved, counted] = in_turns(15, |side| {
            let bases = [&[][..], &["--base", &base], &["--base", directory.to_str().unwrap()]];
            ours(&[&["--format", "markdown"], bases[side]].concat())
        });
        for (what, time) in [("a saved report", saved), ("a directory", counted)] {
            let detail = format!("{:.0} ms against {:.0} ms", time.median(), alone.median());
            time.over(&alone).report(
                &format!("{name}: a report with {what} as its base, against none"),
                &detail,
            );
        }

        let has = |tool: &str| Command::new(tool).arg("--version").output().is_ok();
        if !has("gcovr") || !has("genhtml") {
            note("HTML", "not measured: it needs gcovr and lcov");
            continue;
        }
        let [html, gcovr, lcov] = in_turns(3, |side| match side {
            0 => medians::<1>(3, |_| {
                ours(&["--format", "html", "--output", rig.fresh_path().to_str().unwrap()])
            })[0],
            1 => theirs("mkdir $OUT; gcovr -j 2 --root . --html-details $OUT/index.html $DATA"),
            _ => theirs(
                "lcov --rc lcov_branch_coverage=1 -c -d $DATA -o $OUT.info; genhtml --branch-coverage $OUT.info -o $OUT",
            ),
        });
        for (tool, time) in [("gcovr", gcovr), ("lcov and genhtml", lcov)] {
            let detail = format!("{:.0} ms against {:.0} ms", html.median(), time.median());
            time.over(&html).report(&format!("{name}: HTML, against {tool}"), &detail);
        }
    }
    wide(rig);
}

fn wide(rig: &Rig) {
    let (directories, sources) =
        (["500", "5000"].map(|it| with_data(rig, it)), rig.inputs.join("5000/build"));
    let bases = directories.each_ref().map(|directory| {
        let base = rig.fresh_path();
        execute(coverage(directory, &sources, &["--json", "--output"]).arg(&base));
        base
    });
    let site = |side: usize| {
        let mut command = coverage(&directories[side], &sources, &["--format", "html", "--output"]);
        command.arg(rig.fresh_path()).arg("--base").arg(&bases[side]);
        command
    };
    let [narrow, wide] = medians(5, |side| timed(|| execute(&mut site(side))));
    report(
        "HTML with a base, for 5,000 objects against 500",
        wide / narrow,
        "×",
        &format!("{wide:.0} ms against {narrow:.0} ms"),
    );
    let [narrow, wide] = [0, 1].map(|side| peak_megabytes_of(&mut site(side)));
    report(
        "Its memory, likewise",
        wide / narrow,
        "×",
        &format!("{wide:.0} MB against {narrow:.0} MB"),
    );
}
