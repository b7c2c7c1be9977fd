//! Large values of one journal, in files or where all its daemons find them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::value::{seal, unseal};
use crate::journal::{Blob, Blobs};

/// The default stores nothing.
#[derive(Default)]
pub(crate) struct LargeValues(Option<Box<dyn Blobs>>);

impl LargeValues {
    pub(crate) fn new(blobs: Box<dyn Blobs>) -> Self {
        Self(Some(blobs))
    }

    pub(crate) fn list(&self) -> Vec<Blob> {
        self.0.as_ref().map(|blobs| blobs.list()).unwrap_or_default()
    }

    /// A damaged value is removed. One that cannot be fetched stays, since that may pass.
    pub(crate) fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let value = unseal(name.as_bytes(), &self.0.as_ref()?.get(name)?);
        if value.is_none() {
            self.remove(name);
        }
        value
    }

    /// Returns false if the value could not be saved.
    pub(crate) fn put(&self, name: &str, value: &impl Serialize) -> bool {
        let Some(blobs) = &self.0 else { return true };
        let written = seal(name.as_bytes(), value).and_then(|bytes| blobs.put(name, &bytes));
        written.inspect_err(|error| tracing::warn!(%error, "totals could not be saved, which will slow some reads")).is_ok()
    }

    pub(crate) fn remove(&self, name: &str) {
        self.0.iter().for_each(|blobs| blobs.remove(name));
    }

    pub(crate) fn clear(&self) {
        self.list().iter().for_each(|blob| self.remove(&blob.name));
    }
}
