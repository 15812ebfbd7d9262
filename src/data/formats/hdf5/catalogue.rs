//! Lists every path in an HDF5 file that leads to a dataset, through links of any kind.

use std::collections::BTreeSet;

use rust_hdf5::{H5File, H5Group, LinkClass};

use crate::data::formats::account::LeftOut;
use crate::data::formats::walk::natural_key;

/// No layout nests deeper, and links can make a path of any length.
const MAX_DEPTH: usize = 16;

/// A path that leads to a dataset, or a link that leads nowhere.
pub struct Listed {
    pub path: String,
    /// Whether a link or a second name leads to it.
    pub is_link: bool,
    /// The external file that holds it, as the link spells it.
    pub other_file: Option<String>,
}

#[derive(Default)]
pub struct Catalogue {
    pub datasets: Vec<Listed>,
    /// The attributes of the outermost groups, as `group/attribute`.
    pub attributes: Vec<String>,
    pub left_out: Vec<LeftOut>,
    /// The first path of each dataset that the file itself holds.
    first_paths: BTreeSet<String>,
}

impl Catalogue {
    pub fn of(file: &H5File) -> rust_hdf5::Result<Self> {
        let paths = file.dataset_names()?;
        let bare = |path: &String| path.trim_start_matches('/').to_owned();
        let mut catalogue = Self {
            first_paths: paths.iter().map(bare).collect(),
            ..Self::default()
        };
        let root = file.root_group();
        catalogue.visit(&root, "", None, &mut vec![root.link_names()?])?;
        let datasets = &mut catalogue.datasets;
        datasets.sort_by_cached_key(|dataset| natural_key(&dataset.path));
        Ok(catalogue)
    }

    /// `listings` holds the names in each group from the root down to this one.
    fn visit(
        &mut self,
        group: &H5Group,
        prefix: &str,
        outer_file: Option<&str>,
        listings: &mut Vec<Vec<String>>,
    ) -> rust_hdf5::Result<()> {
        for name in listings.last().cloned().unwrap_or_default() {
            let path = format!("{prefix}{name}");
            if self.first_paths.contains(&path) {
                self.datasets.push(Listed {
                    path,
                    is_link: false,
                    other_file: None,
                });
                continue;
            }
            let other_file = match group.link_class(&name) {
                Ok(LinkClass::External { file, .. }) => Some(file),
                _ => outer_file.map(String::from),
            };
            let Ok(inner) = group.group(&name) else {
                if group.named_datatype(&name).is_err() {
                    self.datasets.push(Listed {
                        path,
                        is_link: true,
                        other_file,
                    });
                }
                continue;
            };
            let inner_prefix = format!("{path}/");
            let listing = inner.link_names()?;
            let is_cycle = !self.holds_first_paths(&inner_prefix) && listings.contains(&listing);
            if is_cycle || listings.len() > MAX_DEPTH {
                let reason = "it links to a group above it, or lies too deep";
                self.left_out.push(LeftOut::new(path, reason));
                continue;
            }
            if prefix.is_empty() {
                let names = inner.attr_names().into_iter().flatten();
                self.attributes
                    .extend(names.map(|name| format!("{path}/{name}")));
            }
            listings.push(listing);
            self.visit(&inner, &inner_prefix, other_file.as_deref(), listings)?;
            listings.pop();
        }
        Ok(())
    }

    fn holds_first_paths(&self, prefix: &str) -> bool {
        let next = self.first_paths.range(prefix.to_owned()..).next();
        next.is_some_and(|path| path.starts_with(prefix))
    }
}
