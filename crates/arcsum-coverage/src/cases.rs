use arcsum_model::{Warning, WarningCode, counted};

/// The places where something was amiss.
#[derive(Default)]
pub(crate) struct Cases {
    number: usize,
    first: String,
}

impl Cases {
    pub(crate) fn add(&mut self, name: impl FnOnce() -> String) {
        if self.number == 0 {
            self.first = name();
        }
        self.number += 1;
    }

    pub(crate) fn warning(&self, code: WarningCode, what: &str, outcome: &str) -> Option<Warning> {
        (self.number > 0).then(|| {
            Warning::new(
                code,
                format!("{}, such as {}, {outcome}", counted(self.number, what), self.first),
            )
        })
    }
}
