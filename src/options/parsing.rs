//! The values of options, from text.

use std::str::FromStr;

use super::choices::Basis;
use crate::Error;

impl FromStr for Basis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text
            .split_once(':')
            .map(|(kind, size)| (kind, size.parse()))
        {
            Some(("poly", Ok(degree))) => Ok(Self::Poly(degree)),
            Some(("rbf", Ok(centres))) => Ok(Self::Rbf(centres)),
            _ => Err("expected poly:DEGREE or rbf:CENTRES, such as poly:2".into()),
        }
    }
}

#[cfg(feature = "cli")]
pub fn group(text: &str) -> Result<(String, Vec<String>), String> {
    match text.split_once('=') {
        Some((name, members)) if !name.is_empty() && !members.is_empty() => {
            Ok((name.into(), members.split(',').map(String::from).collect()))
        }
        _ => Err("expected a name, =, and one or more columns, such as NAME=a,b".into()),
    }
}

#[cfg(feature = "cli")]
pub fn bounds(text: &str) -> crate::Result<(f64, f64)> {
    let parsed = text
        .split_once(',')
        .and_then(|(low, high)| Some((low.trim().parse().ok()?, high.trim().parse().ok()?)));
    parsed.ok_or_else(|| Error::Usage(message!("expected LOW,HIGH, such as [--bounds=-1,1]")))
}

#[cfg(feature = "cli")]
pub fn size(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= 1_000_000 => Ok(size.as_u64()),
        _ => Err("give a size of at least 1M, such as 256M or 2G".into()),
    }
}
