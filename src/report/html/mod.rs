//! One self-contained page: no scripts, no network, and every name from the log escaped.

mod agents;
mod audit;
mod charts;
mod checks;
mod curves;
mod heat_maps;
mod page;
mod sets;
mod single;
mod trends;
