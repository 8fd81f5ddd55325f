//! Reads the outline of users' JSON without building its values.

use std::collections::HashMap;
use std::fmt;

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json_lenient::de::SliceRead;
use serde_json_lenient::value::RawValue;
use serde_json_lenient::Error;

/// Standard JSON, except that a string may hold bare line breaks and tabs. A shell script that
/// puts wrapped base64 between quotes writes those.
fn parser(json: &[u8]) -> serde_json_lenient::Deserializer<SliceRead<'_>> {
    let mut parser = serde_json_lenient::Deserializer::new(SliceRead::new(
        json, false, true, true, false, false,
    ));
    parser.set_allow_comments(false);
    parser.set_ignore_trailing_commas(false);
    parser
}

pub fn parse<'de, T: Deserialize<'de>>(json: &'de [u8]) -> Result<T, Error> {
    let mut parser = parser(json);
    let value = T::deserialize(&mut parser)?;
    parser.end().map(|()| value)
}

/// Where each value of an object starts and ends.
pub fn members(json: &[u8]) -> Result<HashMap<String, (usize, usize)>, Error> {
    let span = |value: &RawValue| {
        let start = value.get().as_ptr() as usize - json.as_ptr() as usize;
        (start, start + value.get().len())
    };
    let members: HashMap<String, &RawValue> = parse(json)?;
    Ok(members.into_iter().map(|(key, value)| (key, span(value))).collect())
}

/// How deep a document is, and how many values its first `levels` hold.
pub struct Extent {
    pub depth: usize,
    pub values: usize,
}

/// Checks the syntax and measures the document. It does not descend below `max_depth`, so a
/// deeper document reports one level more than that, whatever else is wrong with it.
pub fn measure(json: &[u8], levels: usize, max_depth: usize) -> Result<Extent, Error> {
    let mut extent = Extent { depth: 0, values: 0 };
    let mut parser = parser(json);
    let walk = Walk { level: 0, levels, max_depth, extent: &mut extent };
    match walk.deserialize(&mut parser).and_then(|()| parser.end()) {
        Err(error) if extent.depth <= max_depth => Err(error),
        _ => Ok(extent),
    }
}

struct Walk<'a> {
    level: usize,
    levels: usize,
    max_depth: usize,
    extent: &'a mut Extent,
}

impl Walk<'_> {
    fn inner(&mut self) -> Walk<'_> {
        Walk { extent: self.extent, ..*self }
    }

    fn descend<E: serde::de::Error>(&mut self) -> Result<(), E> {
        self.level += 1;
        self.extent.depth = self.extent.depth.max(self.level);
        if self.level > self.max_depth {
            return Err(E::custom("nested too deeply"));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        self.extent.values += usize::from((1..=self.levels).contains(&self.level));
        value.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_u64(u64),
        visit_i64(i64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.descend()?;
        while items.next_element_seed(self.inner())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut pairs: A) -> Result<(), A::Error> {
        self.descend()?;
        while pairs.next_key::<serde::de::IgnoredAny>()?.is_some() {
            pairs.next_value_seed(self.inner())?;
        }
        Ok(())
    }
}
