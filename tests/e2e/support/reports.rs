//! Two commits of a small C program, and ways to read a report of coverage.

use serde_json::Value;

use super::Scene;

const MAIN: &str = "#include <stdlib.h>
int price(int), tax(int);
int main(int n, char **v) {
  int amount = atoi(v[1]);
  return price(amount) + tax(amount) < -1000;
}
";

pub(crate) const PRICE: &str = "int price(int n) {
  if (n > 100)
    return n - 10;
  if (n < 0)
    return 0;
  return n;
}
";

pub(crate) const TAX: &str = "int tax(int n) {
  int rate = 5;
  if (n > 150) {
    rate += 2;
    rate *= 3;
  }
  return n * rate / 100;
}
";

impl Scene {
    /// A git repository, with `main.c`, `price.c` and `tax.c` in its one commit, `first`.
    pub(crate) fn write_shop(&self, directory: &str) {
        for (name, text) in [("main.c", MAIN), ("price.c", PRICE), ("tax.c", TAX)] {
            self.write(&format!("{directory}/{name}"), text);
        }
        self.sh(&format!(
            "cd {directory}; echo 'build*' >.gitignore; git init -q; git add .
             git -c user.name=a -c user.email=a@example.org commit -qm first; git tag first"
        ));
    }

    /// Compiles all `.c` files of a tree in `TREE/BUILD`, and runs the program on each amount.
    pub(crate) fn test_shop(&self, build_directory: &str, amounts: &str) {
        self.sh(&format!(
            "mkdir {build_directory}; cd {build_directory}; gcc --coverage -c ../*.c; gcc --coverage *.o
             for amount in {amounts}; do ./a.out $amount; done"
        ));
    }

    /// Registers such a directory with its sources, and uploads one run as `test=tAMOUNT` for each amount.
    pub(crate) fn upload_shop(&self, build_directory: &str, build: &str, amounts: &str) {
        self.sh(&format!(
            "cd {build_directory}; arcsum register {build} . --sources ..
             for amount in {amounts}; do arcsum run {build} --label test=t$amount -- ./a.out $amount; done"
        ));
    }

    pub(crate) fn coverage(&self, arguments: &str) -> Value {
        self.sh(&format!("arcsum coverage --json {arguments}")).json()
    }
}

/// Each item of a list of files and lines as `FILE:LINE`, without the file's directory.
pub(crate) fn places(list: &Value) -> Vec<String> {
    let place = |item: &Value| {
        format!("{}:{}", item["file"].as_str().unwrap().rsplit('/').next().unwrap(), item["line"])
    };
    list.as_array().unwrap().iter().map(place).collect()
}

pub(crate) fn file_in<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut files = report["files"].as_array().unwrap().iter();
    files.find(|file| file["name"].as_str().unwrap().rsplit('/').next() == Some(name)).unwrap()
}

/// The numbers of the lines that have code.
pub(crate) fn lines_in(file: &Value) -> Vec<u64> {
    file["lines"].as_array().unwrap().iter().map(|line| line["line"].as_u64().unwrap()).collect()
}
