//! A limit on the work that reading one command may take.

/// The command is too long or too deeply nested to be read to its end.
#[derive(Debug)]
pub struct TooComplex;

/// How much work is left, in whichever unit its owner counts.
pub struct Budget(usize);

impl Budget {
    pub fn new(amount: usize) -> Self {
        Self(amount)
    }

    /// Once this has failed, it fails for every amount.
    pub fn spend(&mut self, amount: usize) -> Result<(), TooComplex> {
        self.0 = self.0.saturating_sub(amount);
        if self.0 == 0 { Err(TooComplex) } else { Ok(()) }
    }
}
