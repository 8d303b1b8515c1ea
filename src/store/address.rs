//! The URL of a bucket or a database, whose parameters must all be understood.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{Context, Error, Result, go_bool};

pub struct Address {
    pub url: Url,
    /// Those that nobody has taken yet.
    parameters: BTreeMap<String, String>,
}

impl Address {
    /// The error does not quote `text`, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text).context("the backend's URL is not valid")?;
        Ok(Self { parameters: url.query_pairs().into_owned().collect(), url })
    }

    pub fn shown(&self) -> String {
        let mut url = self.url.clone();
        if url.password().is_some() {
            url.set_password(Some("****")).ok();
        }
        if self.url.query_pairs().any(|(name, _)| name.contains("password")) {
            let rest = self.url.query_pairs().filter(|(name, _)| !name.contains("password"));
            url.query_pairs_mut().clear().extend_pairs(rest);
        }
        url.into()
    }

    /// The path, with no slash at either end.
    pub fn path(&self) -> String {
        decoded(self.url.path().trim_matches('/'))
    }

    /// What Pulumi puts before every key: nothing, or the path and a slash.
    pub fn prefix(&self) -> String {
        let path = self.path();
        if path.is_empty() { path } else { path + "/" }
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.parameters.remove(name).filter(|value| !value.is_empty())
    }

    pub fn take_flag(&mut self, name: &str) -> Result<Option<bool>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        let invalid = || Error::other(format!("{name} in the backend's URL is not true or false"));
        go_bool(&value).ok_or_else(invalid).map(Some)
    }

    pub fn take_rest(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.parameters)
    }

    pub fn refuse_rest(&self) -> Result<()> {
        match self.parameters.keys().next() {
            Some(name) => Err(Error::other(format!(
                "the backend's URL has the parameter {name:?}, which plumb does not know"
            ))),
            None => Ok(()),
        }
    }
}

pub fn decoded(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_not_shown_wherever_it_is() {
        let address = Address::parse("postgres://op:hush@db/state?password=hush&table=t").unwrap();
        assert_eq!(address.shown(), "postgres://op:****@db/state?table=t");
        let broken = Address::parse("postgres://op:hush@db:port/state").err().unwrap();
        assert!(!broken.message().contains("hush"));
    }
}
