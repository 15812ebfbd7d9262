//! Keeps each adapter's rates in the user's cache folder. A failure here only costs a new
//! measurement.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::adapter::Adapter;
use crate::compute::rates::Rates;

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The driver and the build that the rates hold for.
    versions: [String; 2],
    rates: Rates,
}

pub fn folder() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("policyspace"))
}

fn path(folder: &Path, Adapter { name, api, .. }: &Adapter) -> PathBuf {
    folder.join(format!(
        "{}.{api}.json",
        utf8_percent_encode(name, NON_ALPHANUMERIC)
    ))
}

fn versions(adapter: &Adapter) -> [String; 2] {
    [adapter.driver.clone(), env!("SOURCE_HASH").into()]
}

pub fn read(folder: &Path, adapter: &Adapter) -> Option<Rates> {
    let entry: Entry = serde_json::from_slice(&fs::read(path(folder, adapter)).ok()?).ok()?;
    (entry.versions == versions(adapter) && entry.rates.are_plausible()).then_some(entry.rates)
}

/// The file is replaced atomically, since another run may be reading it.
pub fn write(folder: &Path, adapter: &Adapter, rates: Rates) -> io::Result<()> {
    let versions = versions(adapter);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(&Entry { versions, rates })?)?;
    Ok(draft.persist(path(folder, adapter)).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::tests::FAST;

    #[test]
    fn rates_come_back_only_whole_and_for_the_same_adapter_and_driver() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = &temporary.path().join("not yet there");
        let adapter = |name: &str, driver: &str| Adapter {
            name: name.into(),
            driver: driver.into(),
            api: "vulkan".into(),
            kind: "discrete GPU",
            hardware: true,
            has_dedicated_memory: true,
        };
        let card = adapter("../A/B (rev 1)", "1.0");
        assert_eq!(read(folder, &card), None);
        write(folder, &card, FAST).unwrap();
        assert_eq!(read(folder, &card), Some(FAST));
        assert_eq!(read(folder, &adapter(&card.name, "1.1")), None);
        assert_eq!(read(folder, &adapter("C", "1.0")), None);
        write(folder, &card, Rates { group: 7, ..FAST }).unwrap();
        assert_eq!(read(folder, &card), None);
        fs::write(path(folder, &card), "{\"vers").unwrap();
        assert_eq!(read(folder, &card), None);
    }
}
