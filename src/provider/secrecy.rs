//! Marks the secrets in an answer that has no marks.

use crate::model::{PropertyMap, Value};

/// For a provider that knows nothing of secrets. Maps are matched key by key. Anything else has no
/// reliable counterpart inside, so all of it becomes secret.
pub(super) fn restore_secrets(answer: &mut PropertyMap, sent: &PropertyMap) {
    for (key, answered) in answer {
        match (answered, sent.get(key)) {
            (Value::Object(answered), Some(Value::Object(sent))) => restore_secrets(answered, sent),
            (answered, Some(sent)) if sent.contains_secret() => conceal(answered),
            _ => {}
        }
    }
}

pub(super) fn conceal_all(answer: &mut PropertyMap) {
    answer.values_mut().for_each(conceal);
}

fn conceal(value: &mut Value) {
    *value = Value::secret(std::mem::take(value));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map<const N: usize>(entries: [(&str, Value); N]) -> PropertyMap {
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    #[test]
    fn secrecy_comes_back_by_key_and_covers_whole_lists() {
        let inner = |password| map([("password", password), ("user", "me".into())]).into();
        let sent =
            map([("db", inner(Value::secret("p"))), ("keys", vec![Value::secret("k")].into())]);
        let keys = Value::from(vec![Value::from("other"), "k".into()]);
        let mut answer = map([("db", inner("p".into())), ("keys", keys.clone()), ("id", 1.into())]);
        restore_secrets(&mut answer, &sent);
        assert_eq!(
            answer,
            map([
                ("db", inner(Value::secret("p"))),
                ("keys", Value::secret(keys)),
                ("id", 1.into())
            ])
        );
    }
}
