//! JSON values that are carried as written, such as a call's arguments.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::{RawValue, to_raw_value};

use super::Text;
use super::text::{has_optional_escapes, unescape};

/// A JSON value that has been checked but not parsed, borrowed from its line.
pub type Raw = RawValue;

/// A string, or white space outside any string.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[ \t\r\n]+"#).expect("the pattern is valid"));

/// Any JSON value, on one line, with its keys and numbers as written and its strings escaped as [`Text`] is.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    /// The JSON of a value.
    pub fn of(value: &impl Serialize) -> Self {
        Self(to_raw_value(value).expect("records have only text for keys"))
    }

    /// An owned copy of `raw`.
    pub fn from_raw(raw: &Raw) -> Self {
        Self::canonical(raw.to_owned())
    }

    /// Arguments that a model wrote into a string. If they are not JSON, they stay a string.
    pub fn from_arguments(arguments: &Text) -> Self {
        RawValue::from_string(arguments.decode().into_owned())
            .map_or_else(|_| Self::of(arguments), Self::canonical)
    }

    fn canonical(raw: Box<RawValue>) -> Self {
        let json = Self(raw);
        if has_optional_escapes(json.as_str())
            || memchr::memchr2(b'\n', b'\r', json.as_str().as_bytes()).is_some()
        {
            return json.map_strings(|string| string);
        }
        json
    }

    /// The same value with every string, keys included, put through `change`.
    pub fn map_strings(&self, mut change: impl FnMut(Text) -> Text) -> Self {
        let json = TOKEN.replace_all(self.as_str(), |token: &Captures| match &token[0] {
            literal if literal.starts_with('"') => {
                change(unescape(literal).into()).raw().get().to_owned()
            }
            _ => String::new(),
        });
        Self(RawValue::from_string(json.into_owned()).unwrap_or_default())
    }

    /// Every string in it that is not a key.
    pub fn strings(&self) -> impl Iterator<Item = Text> {
        let json = self.as_str();
        let values = TOKEN
            .find_iter(json)
            .filter(|token| !json[token.end()..].trim_start().starts_with(':'));
        values.filter_map(|token| {
            Some(Text::from_escaped(&[token
                .as_str()
                .strip_prefix('"')?
                .strip_suffix('"')?]))
        })
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// The value, borrowed.
    pub fn raw(&self) -> &Raw {
        &self.0
    }

    /// The value as a `T`, if it has that shape.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.as_str()).ok()
    }

    /// Whether it is an object.
    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    /// An object's members, in order.
    pub fn members(&self) -> Option<Vec<(Cow<'_, str>, &Raw)>> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        struct Members;
        impl<'de> de::Visitor<'de> for Members {
            type Value = Vec<(Cow<'de, str>, &'de Raw)>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<M: de::MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .map(|member| member.map(|(Key(key), value)| (key, value)))
                    .collect()
            }
        }
        serde_json::Deserializer::from_str(self.as_str())
            .deserialize_map(Members)
            .ok()
    }

    /// An object with these members, in order.
    pub fn object<K: Serialize, V: Serialize>(members: &[(K, V)]) -> Self {
        struct Object<'a, K, V>(&'a [(K, V)]);
        impl<K: Serialize, V: Serialize> Serialize for Object<'_, K, V> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
            }
        }
        Self::of(&Object(members))
    }
}

/// The empty object.
impl Default for Json {
    fn default() -> Self {
        Self::object::<&str, ()>(&[])
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(Self::canonical)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl Hash for Json {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indented_json_goes_on_one_line_with_its_order_and_numbers() {
        let json: Json =
            serde_json::from_str("{\r\n \"z\": 1e400,\n \"a\": \"x y\\ud83d\"\n}").unwrap();
        assert_eq!(json.as_str(), "{\"z\":1e400,\"a\":\"x y\u{FFFD}\"}");
    }

    #[test]
    fn cut_off_arguments_stay_a_string() {
        assert_eq!(
            Json::from_arguments(&r#"{"cmd":"l"#.into()).as_str(),
            r#""{\"cmd\":\"l""#
        );
    }
}
