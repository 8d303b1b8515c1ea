use proptest::prelude::*;

use super::*;

#[derive(Clone, Debug)]
enum Edit {
    Insert(String, u8),
    Remove(String),
    Raise(String),
    RaiseAll,
    DropBelow(u8),
}

fn name() -> impl Strategy<Value = String> {
    (0..80_u8).prop_map(|number| number.to_string())
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        8 => (name(), 0..100_u8).prop_map(|(name, value)| Edit::Insert(name, value)),
        3 => name().prop_map(Edit::Remove),
        2 => name().prop_map(Edit::Raise),
        1 => Just(Edit::RaiseAll),
        1 => (0..10_u8).prop_map(Edit::DropBelow),
    ]
}

proptest! {
    #[test]
    fn it_does_what_a_tree_does_and_no_edit_reaches_a_clone(
        first in prop::collection::vec((name(), 0..100_u8), 0..70),
        edits in prop::collection::vec(edit(), 0..100),
    ) {
        let mut map = NameMap::from_iter(first.clone());
        let mut tree = BTreeMap::from_iter(first);
        for edit in edits {
            let (clone, before) = (map.clone(), tree.clone());
            match edit {
                Edit::Insert(name, value) => {
                    assert_eq!(map.insert(name.clone(), value), tree.insert(name, value));
                }
                Edit::Remove(name) => assert_eq!(map.remove(&name), tree.remove(&name)),
                Edit::Raise(name) => {
                    *map.entry(name.clone()).or_default() += 1;
                    *tree.entry(name).or_default() += 1;
                }
                Edit::RaiseAll => map.values_mut().chain(tree.values_mut()).for_each(|it| *it += 1),
                Edit::DropBelow(least) => {
                    map.retain(|_, value| *value >= least);
                    tree.retain(|_, value| *value >= least);
                }
            }
            assert!(map.iter().eq(&tree) && map.len() == tree.len());
            assert!(tree.iter().all(|(name, value)| map.get(name) == Some(value)));
            assert_eq!(map, NameMap::from(tree.clone()));
            assert!(clone.into_iter().eq(before));
        }
    }
}

#[test]
fn an_edit_that_changes_nothing_copies_nothing() {
    let map = NameMap::from([("a".to_owned(), 1)]);
    let mut clone = map.clone();
    clone.retain(|_, _| true);
    assert_eq!((clone.remove("b"), clone.get_mut("b").copied()), (None, None));
    assert!(clone.is_clone_of(&map));
}

#[test]
fn json_is_read_in_any_order_and_the_last_of_a_name_counts() {
    let map: NameMap<u8> = serde_json::from_str(r#"{"b": 1, "a": 2, "b": 3}"#).unwrap();
    assert_eq!(serde_json::to_string(&map).unwrap(), r#"{"a":2,"b":3}"#);
}
