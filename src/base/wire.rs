//! Encodes values as MessagePack, for a worker that runs the same build.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::error::{Error, Result};
use super::words::intern;

/// A value that can be sent to another thread or machine.
pub trait Portable: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Portable for T {}

/// Text that is written in the source. A field of this type is read with [`word`].
pub type Word = &'static str;

/// Only the Python package has workers. Any other build is spared compiling a codec for each type.
const HAS_CODECS: bool = cfg!(any(test, feature = "workers"));

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    if !HAS_CODECS {
        return Err(no_codecs());
    }
    rmp_serde::to_vec_named(value)
        .map_err(|cause| Error::Limit(message!("cannot send this to a worker: {cause}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    if !HAS_CODECS {
        return Err(no_codecs());
    }
    rmp_serde::from_slice(bytes).map_err(|cause| mismatch(&cause.to_string()))
}

fn no_codecs() -> Error {
    Error::Usage("this build of policyspace lacks the feature `workers`".into())
}

pub fn mismatch(cause: &str) -> Error {
    Error::Usage(message!(
        "the client and every worker need the same build of policyspace ({cause})"
    ))
}

pub fn word<'a, D: Deserializer<'a>>(input: D) -> Result<Word, D::Error> {
    String::deserialize(input).map(intern)
}

pub fn any_word<'a, D: Deserializer<'a>>(input: D) -> Result<Option<Word>, D::Error> {
    Ok(Option::deserialize(input)?.map(intern))
}
