//! Labels that were asked for, and that no upload has.

use arcsum_api::{BuildName, Code, Label, Selection, Warning, WarningCode};

use crate::build::{LoadedBuilds, View};
use crate::error::{Result, refused};

/// The labels that no view looked at so far has.
pub(super) struct UnseenLabels {
    selected: Vec<Label>,
    expected: Vec<Label>,
}

impl UnseenLabels {
    pub(super) fn new(selection: &Selection, expected: &[Label]) -> Self {
        Self { selected: selection.labels.clone(), expected: expected.into() }
    }

    pub(super) fn look_in(
        &mut self,
        builds: &LoadedBuilds,
        name: &BuildName,
        view: &View,
    ) -> Result<()> {
        for labels in
            [&mut self.selected, &mut self.expected].into_iter().filter(|labels| !labels.is_empty())
        {
            *labels = builds.with(name, |build| {
                Ok(build.missing_labels(view, labels)?.into_iter().cloned().collect())
            })?;
        }
        Ok(())
    }

    /// Fails for a label that was expected.
    pub(super) fn into_warnings(self) -> Result<Vec<Warning>> {
        if !self.expected.is_empty() {
            let labels: Vec<_> = self.expected.iter().map(Label::to_string).collect();
            let detail = format!(
                "no upload that counts and is selected has {}, which --expect asks for",
                labels.join(", nor ")
            );
            return Err(refused(
                Code::NoData,
                detail,
                "see that its job ran and its spool was sent; `arcsum uploads` shows those that were dropped, and `arcsum status` the refusals",
            ));
        }
        Ok(self.selected.iter().map(unused_label).collect())
    }
}

pub(super) fn unused_label(label: &Label) -> Warning {
    Warning::new(WarningCode::UnusedLabel, format!("no selected upload has the label {label}"))
}

/// Warns of selected labels that no upload of `view` has, and fails for such `expected` ones.
pub(super) fn check_labels(
    builds: &LoadedBuilds,
    name: &BuildName,
    view: &View,
    selection: &Selection,
    expected: &[Label],
) -> Result<Vec<Warning>> {
    let mut unseen = UnseenLabels::new(selection, expected);
    unseen.look_in(builds, name, view)?;
    unseen.into_warnings()
}
