//! Members that are one object or a list, by tool and release. Any other shape counts as absent.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer};

use crate::storage::field::Field;

/// One object or a list of them, read in the same pass as their record.
pub struct Objects<T>(pub Vec<T>);

impl<T> Objects<T> {
    pub fn first(&self) -> Option<&T> {
        self.0.first()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    /// A field of the first object.
    pub fn get<'a>(&self, field: impl FnOnce(&T) -> Field<'a>) -> Field<'a> {
        self.first().map(field).unwrap_or_default()
    }
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Objects<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape(PhantomData)).map(Self)
    }
}

struct AnyShape<T>(PhantomData<T>);

macro_rules! no_objects_in {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }
    )*};
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for AnyShape<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Vec<T>, M::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<S: de::SeqAccess<'de>>(self, mut list: S) -> Result<Vec<T>, S::Error> {
        let mut all = Vec::new();
        while let Some(Objects(objects)) = list.next_element()? {
            all.extend(objects);
        }
        Ok(all)
    }

    no_objects_in!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
}
