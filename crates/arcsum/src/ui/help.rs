//! The first page of `--help`, with the first steps and the commands by task.

use clap::Command;

const FIRST_STEPS: [(&str, &str); 3] = [
    (
        "For a faster program",
        "  ARCSUM_INSTRUMENT=1 make CC=\"arcsum cc gcc\"     then run it on typical work
  arcsum bundle . --output app.bundle
  make clean && ARCSUM_PROFILE=$PWD/app.bundle make CC=\"arcsum cc gcc\"
  arcsum audit .",
    ),
    (
        "For coverage",
        "  make CC=\"gcc --coverage\"                        then run the tests
  arcsum coverage . --sources . --format html --output site/",
    ),
    (
        "To add up the runs of many machines",
        "  arcsum serve
  arcsum register app/v1 build/
  arcsum run app/v1 -- build/app ARGS             on any of them
  arcsum status app/v1                            then `bundle app`, or `coverage app/v1`",
    ),
];

const GROUPS: [(&str, &[&str]); 7] = [
    ("Optimise", &["cc", "bundle", "audit", "pull", "check", "carry"]),
    ("Ask about coverage", &["coverage", "covering"]),
    ("Collect profiles", &["register", "run", "attach", "push", "spool"]),
    ("Look", &["status", "uploads", "objects", "functions", "diff"]),
    (
        "Correct and store",
        &["drop", "restore", "keep", "delete", "compact", "export", "import", "verify"],
    ),
    ("Work on files", &["merge", "inspect"]),
    ("Set up", &["serve", "token", "health", "completions"]),
];

/// clap has only one heading for commands, so they are listed here.
pub(crate) fn with_commands_by_task(command: Command) -> Command {
    let (heading, name_style) =
        (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (goal, steps) in FIRST_STEPS {
        template += &format!("\n{heading}{goal}:{heading:#}\n{steps}\n");
    }
    for (task, names) in GROUPS {
        template += &format!("\n{heading}{task}:{heading:#}\n");
        for name in names {
            let about = command
                .find_subcommand(name)
                .and_then(Command::get_about)
                .cloned()
                .unwrap_or_default();
            template += &format!("  {name_style}{name:<12}{name_style:#} {about}\n");
        }
    }
    command.help_template(
        template + &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"),
    )
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn each_command_is_in_one_group() {
        let command = crate::cli::Cli::command();
        let mut all: Vec<_> = command
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(|command| command.get_name())
            .collect();
        let mut listed: Vec<_> =
            super::GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        all.sort_unstable();
        listed.sort_unstable();
        assert_eq!(all, listed);
    }
}
