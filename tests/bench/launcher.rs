//! What `arcsum cc` costs, and how large bundles are.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::report::{in_turns, report};
use crate::rig::{Daemon, Rig, arcsum, binary, execute, listing};

/// The CPU time of `script` and all that it starts, which runs in `directory`.
fn cpu_time(directory: &Path, script: &str) -> f64 {
    let timed = format!("TIMEFORMAT='%3U %3S'; time {{ {script}; }}");
    let mut shell = Command::new("bash");
    let output = shell
        .args(["-ec", &timed])
        .env("ARCSUM", binary())
        .current_dir(directory)
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    said.split_whitespace().map(|seconds| 1000.0 * seconds.parse::<f64>().unwrap()).sum()
}

fn whole_builds(rig: &Rig) {
    for (program, name, compiler, extension) in [
        ("lua", "Lua", "gcc", "c"),
        ("sqlite", "SQLite", "gcc", "c"),
        ("ada", "Ada (C++)", "g++ -std=c++20", "cpp"),
    ] {
        let tree = rig.fresh_path();
        fs::create_dir(&tree).unwrap();
        let inputs = rig.inputs.join(program).display().to_string();
        cpu_time(
            &tree,
            &format!(
                "cp -r {inputs}/{{src,build}} .; cp {inputs}/runs/001/* build; $ARCSUM -q bundle build/ -o bundle >/dev/null"
            ),
        );
        let [launched, plain] = in_turns(3, |side| {
            let start = [
                format!("$ARCSUM cc --profile bundle {compiler}"),
                format!("{compiler} -fprofile-use -w"),
            ];
            let flags = "-O2 -DLUA_USE_POSIX -DSQLITE_THREADSAFE=0";
            let output = format!("build/$(basename $f .{extension}).o");
            cpu_time(
                &tree,
                &format!(
                    "for f in src/*.{extension}; do {} {flags} -c $f -o {output}; done",
                    start[side]
                ),
            )
        });
        let detail = format!("{:.0} ms against {:.0} ms", launched.median(), plain.median());
        launched.over(&plain).report(&format!("{name}: `cc`, against `-fprofile-use`"), &detail);
    }
}

/// The launcher's own CPU time for one compilation, without that of its children.
fn own_time(directory: &Path, bundle: &Path, source: &str) -> f64 {
    let mut command = arcsum();
    command.args(["cc", "--profile"]).arg(bundle).args([
        "gcc",
        "-O2",
        "-DLUA_USE_POSIX",
        "-c",
        source,
    ]);
    let mut child = command.current_dir(directory).spawn().unwrap();
    let process = procfs::process::Process::new(child.id().cast_signed()).unwrap();
    // Until it is waited for, its figures can be read.
    while process.stat().unwrap().state != 'Z' {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let nanoseconds = process.schedstat().unwrap().sum_exec_runtime;
    assert!(child.wait().unwrap().success());
    nanoseconds as f64 / 1e6
}

fn bundles(rig: &Rig) {
    let (daemon, tree) = (Daemon::start(rig.fresh_path(), &[]), rig.fresh_path());
    fs::create_dir(&tree).unwrap();
    let lua_source = rig.inputs.join("lua/src/lzio.c").display().to_string();
    let wide_source = rig.inputs.join("5000/build/unit1000.c").display().to_string();
    for (program, source, sizes) in
        [("lua", &lua_source, &[1, 16, 256][..]), ("5000", &wide_source, &[1, 16])]
    {
        let (bodies, mut builds) = (rig.bodies(program), 0);
        for &size in sizes {
            while builds < size {
                let build = format!("p{program}/{builds}");
                rig.register(&daemon, &build, program);
                daemon.connect().upload(&build, &bodies[builds % bodies.len()]);
                builds += 1;
            }
            let bundle = rig.fresh_path();
            let last = size.to_string();
            execute(
                daemon
                    .arcsum()
                    .args(["bundle", &format!("p{program}"), "--last", &last, "-o"])
                    .arg(&bundle),
            );
            let [time] = in_turns(15, |_| own_time(&tree, &bundle, source));
            execute(arcsum().arg("audit").arg(&tree).args(["--min-match", "100"]));
            let detail = format!("a bundle of {} KB", fs::metadata(&bundle).unwrap().len() / 1000);
            report(
                &format!("arcsum's own part for a small unit of {program}, {size} builds"),
                time.median(),
                " ms",
                &detail,
            );
            listing(&tree, "").iter().for_each(|file| fs::remove_file(file).unwrap());
        }
    }
}

pub(crate) fn measure(rig: &Rig) {
    bundles(rig);
    whole_builds(rig);
}
