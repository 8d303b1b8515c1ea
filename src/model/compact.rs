//! Keeps what is read from JSON small. A list that has grown item by item has room for at least
//! four, and a state has several lists of one item for each resource.

use serde::{Deserialize, Deserializer};

/// An allocator may keep the room that `shrink_to_fit` gives up, so the items move.
pub(super) fn fitted<T>(mut list: Vec<T>) -> Vec<T> {
    if list.len() == list.capacity() {
        return list;
    }
    let mut exact = Vec::with_capacity(list.len());
    exact.append(&mut list);
    exact
}

pub(super) fn fitted_list<'de, D, T>(from: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Vec::deserialize(from).map(fitted)
}

#[cfg(test)]
mod tests {
    use crate::model::{Action, PropertyPath, Step, Urn};

    #[test]
    fn a_null_in_the_place_of_a_steps_changes_or_of_a_path_is_damage() {
        let step = Step::new(Urn::new("dev", "shop", "a:b:C", "c"), Action::Update);
        let mut json = serde_json::to_value(&step).unwrap();
        assert_eq!(serde_json::from_value::<Step>(json.clone()).unwrap(), step);
        json["changes"] = serde_json::Value::Null;
        assert!(serde_json::from_value::<Step>(json).is_err());
        assert!(serde_json::from_str::<PropertyPath>("null").is_err());
    }
}
