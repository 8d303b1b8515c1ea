//! A provider's warnings and errors, in the program's terms.

use super::paths::property_path;
use crate::model::{Diagnostic, Error, PropertyMap, Result, Severity, Urn};
use crate::plugin::Launcher;
use crate::provider::CheckFailure;
use crate::provider::terraform::convert::outside_secrets;
use crate::provider::terraform::schema::Kind;
use crate::provider::terraform::values::Type;
use crate::provider::terraform::wire;

pub struct Diagnostics<'a> {
    pub kind: &'a Kind,
    pub launcher: &'a Launcher,
    pub urn: Option<&'a Urn>,
    /// The inputs, settings or arguments in question, which say what is secret.
    pub given: &'a PropertyMap,
}

impl Diagnostics<'_> {
    pub(super) fn warn(&self, message: String) {
        self.launcher.log(Diagnostic::new(Severity::Warning, self.urn.cloned(), message));
    }

    /// Reports the warnings and returns the errors.
    pub(super) fn failures(&self, diagnostics: &[wire::Diagnostic]) -> Vec<CheckFailure> {
        let all = diagnostics.iter().map(|it| failure(&self.kind.ty, it)).collect();
        let all = outside_secrets(all, self.kind.object(), self.given);
        let mut errors = Vec::new();
        for (diagnostic, failure) in diagnostics.iter().zip(all) {
            if is_warning(diagnostic) {
                self.warn(failure.to_string());
            } else {
                errors.push(failure);
            }
        }
        errors
    }

    pub(super) fn reasons(&self, diagnostics: &[wire::Diagnostic]) -> Vec<String> {
        self.failures(diagnostics).iter().map(CheckFailure::to_string).collect()
    }

    pub(super) fn require_success(&self, diagnostics: &[wire::Diagnostic]) -> Result<()> {
        let reasons = self.reasons(diagnostics);
        if reasons.is_empty() { Ok(()) } else { Err(Error::other(reasons.join("\n"))) }
    }
}

pub(super) fn is_warning(diagnostic: &wire::Diagnostic) -> bool {
    diagnostic.severity() == wire::diagnostic::Severity::Warning
}

fn failure(ty: &Type, diagnostic: &wire::Diagnostic) -> CheckFailure {
    let path = diagnostic.path.as_ref().map(|path| property_path(ty, path)).unwrap_or_default();
    let summary = diagnostic.summary.trim();
    let reason = match diagnostic.detail.trim() {
        "" => summary.to_owned(),
        detail => format!("{}: {detail}", summary.trim_end_matches('.')),
    };
    CheckFailure { property: path.to_string(), reason }
}
