//! The vanilla proofs of a commit-1 output, in JSON or in bincode.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;

use anyhow::{ensure, Context, Result};
use serde::de::{DeserializeOwned, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
struct Body<T> {
    vanilla_proofs: HashMap<String, Partitions<T>>,
}

/// A vector whose decoding errors name the partition.
pub struct Partitions<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Partitions<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(EachPartition(PhantomData))
    }
}

struct EachPartition<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EachPartition<T> {
    type Value = Partitions<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an array of partitions")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut found = Vec::new();
        loop {
            match items.next_element() {
                Ok(Some(partition)) => found.push(partition),
                Ok(None) => return Ok(Partitions(found)),
                Err(cause) => {
                    return Err(Error::custom(format!("in partition {}, {cause}", found.len())))
                }
            }
        }
    }
}

pub fn partitions_of_json<T: DeserializeOwned>(json: &[u8]) -> Result<Vec<T>> {
    let body: Body<T> = crate::json::parse(json)?;
    ensure!(body.vanilla_proofs.len() <= 1, "vanilla_proofs has more than one key");
    Ok(body.vanilla_proofs.into_values().next().context("vanilla_proofs is empty")?.0)
}
