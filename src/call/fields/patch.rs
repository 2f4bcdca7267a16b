//! Reads a JSON merge patch of the fields (RFC 7396) as one change for each field.

use serde_json::{Map, Value};

use super::clipped;
use crate::call::{Call, Error};

const NOT_A_FIELD: &str = "is not a field of the call's schema";

impl Call {
    /// The fields that a patch changes, each with its new value, which is null if the field is cleared.
    pub(in crate::call) fn field_changes(&self, patch: &Value) -> Result<Vec<(String, Value)>, Error> {
        let members = patch.as_object().ok_or_else(|| Error::invalid("", "must be a JSON object"))?;
        let mut changes = Vec::new();
        self.collect_changes("", members, &mut changes)?;
        Ok(changes)
    }

    pub(in crate::call) fn check_field_path(&self, path: &str) -> Result<(), Error> {
        let is_field = self.field_paths().any(|field| field == path);
        if is_field { Ok(()) } else { Err(Error::invalid(clipped(path), NOT_A_FIELD)) }
    }

    pub(crate) fn field_paths(&self) -> impl Iterator<Item = &str> {
        self.field_schema().into_iter().flat_map(|schema| &schema.fields).map(|field| field.path.as_str())
    }

    fn collect_changes(
        &self,
        prefix: &str,
        members: &Map<String, Value>,
        changes: &mut Vec<(String, Value)>,
    ) -> Result<(), Error> {
        for (name, value) in members {
            let (path, group) = (format!("{prefix}{name}"), format!("{prefix}{name}."));
            let mut inner = self.field_paths().filter(|field| field.starts_with(&group)).peekable();
            match value {
                _ if inner.peek().is_none() => {
                    self.check_field_path(&path)?;
                    changes.push((path, value.clone()));
                }
                Value::Null => changes.extend(inner.map(|field| (field.to_owned(), Value::Null))),
                Value::Object(members) => self.collect_changes(&group, members, changes)?,
                _ => return Err(Error::invalid(path, "must be an object")),
            }
        }
        Ok(())
    }
}
