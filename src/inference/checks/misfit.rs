//! The ways in which a linear policy can be seen not to fit.

#[derive(Debug, Clone, PartialEq)]
pub enum Misfit {
    /// The residuals follow this function of the features.
    Curve(String),
    /// Their size follows this.
    Spread(String),
    /// This claimed unit follows a curve in the other features, which may be all its evidence.
    StandIn(String),
}

impl Misfit {
    /// As a clause.
    pub fn cause(&self) -> String {
        match self {
            Self::Curve(curve) => {
                format!("the actions follow {curve}, which this policy cannot express")
            }
            Self::Spread(source) => format!("the noise in the actions depends on {source}"),
            Self::StandIn(unit) => {
                format!("{unit} may only stand in for a curve in the other features")
            }
        }
    }
}
