//! Versions of the fixtures' program `alpha`, each in a directory of its own.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{INSTRUMENT, Scene};

/// For `sed`: `classify` gains a branch that is never taken.
pub(crate) const NEW_BRANCH: &str = r"s|if (a & 1)|if (b == 77) __builtin_abort();\n  &|";

impl Scene {
    /// Compiles `tree`'s sources by absolute path, which is what changes idents and checksums.
    pub(crate) fn compile_tree(&self, tree: &str, flags: &str) {
        self.sh(&format!("cd {tree}; mkdir -p obj; for unit in *.c; do gcc -O2 {flags} -c $PWD/$unit -o $PWD/obj/${{unit%.c}}.o; done; gcc -O2 obj/*.o -lgcov -o alpha"));
    }

    /// Lays out the sources in `tree`, edits them with a `sed` script, and compiles them instrumented.
    pub(crate) fn commit(&self, tree: &str, edit: &str) {
        self.sh(&format!(
            "mkdir {tree}; cp $SRC/alpha.c $SRC/common.c {tree}; sed -i '{edit}' {tree}/*.c"
        ));
        self.compile_tree(tree, INSTRUMENT);
    }

    /// Registers `tree` as the build of that name in `app`, and runs it with each of `runs` as arguments.
    pub(crate) fn train(&self, tree: &str, runs: &[&str]) {
        self.sh(&format!("arcsum register app/{tree} {tree}/obj"));
        for arguments in runs {
            self.sh(&format!("arcsum run app/{tree} -- {tree}/alpha {arguments}"));
        }
    }

    /// Runs `script` in a new directory `old`, to build `program` there with `$CC`. Trains that, and
    /// leaves its bundle in `app.bundle`.
    pub(crate) fn bundle_of(script: &str, arguments: &str) -> Self {
        let mut scene = Self::new();
        scene.sh(&format!(
            "mkdir old; cd old; CC='arcsum cc --instrument gcc -O2'; CXX=${{CC/gcc/g++}}\n{script}
             arcsum register app/old .; arcsum run app/old -- ./program {arguments}
             arcsum bundle app --output ../app.bundle"
        ));
        scene.stop();
        scene
    }

    /// With the bundle of `alpha`, whose sources are here too.
    pub(crate) fn with_bundle() -> Self {
        let build = "cp $SRC/alpha.c $SRC/common.c .; cp *.c ..; $CC -c alpha.c common.c; $CC *.o -o program";
        Self::bundle_of(build, "1 60")
    }

    /// What the compiler's gcov reads from the data in `directory` and the notes in `objects`: the
    /// count of every line, branch and call.
    pub(crate) fn gcov_counts(&self, objects: &str, directory: &str) -> Vec<String> {
        let tree = objects.split('/').next().unwrap();
        let script = format!(
            "t=$(mktemp -dp $PWD); cp {objects}/*.gcno {directory}/*.gcda $t; cd {tree}; gcov -bct $t/*.gcno; rm -r $t"
        );
        let counts: Vec<_> = self
            .sh(&script)
            .out
            .lines()
            .filter(|line| !line.contains(":    0:"))
            .map(String::from)
            .collect();
        assert!(counts.iter().any(|line| line.starts_with("function ")));
        counts
    }
}

/// The functions of a report by name, with one field of each.
pub(crate) fn by_name<'a>(report: &'a Value, field: &str) -> BTreeMap<&'a str, &'a Value> {
    let functions = report["functions"].as_array().unwrap().iter();
    functions.map(|function| (function["name"].as_str().unwrap(), &function[field])).collect()
}
