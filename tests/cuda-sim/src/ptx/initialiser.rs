//! The initial values of variables.

use super::lexer::Token;
use super::parser::{Parser, Symbol};
use super::types::Type;
use crate::address::{self, Space};
use crate::status::{Result, bail};

impl Parser<'_> {
    /// Appends a value, or a braced list of them, to `bytes`.
    pub(super) fn initialiser(&mut self, element: Type, bytes: &mut Vec<u8>) -> Result {
        if !self.lexer.eat(b'{') {
            let value = u128::from(self.initial_value(element)?);
            bytes.extend(&value.to_le_bytes()[..element.size()]);
            return Ok(());
        }
        // LLVM writes an empty list for zeros and padding, and `ptxas` takes it.
        if self.lexer.eat(b'}') {
            return Ok(());
        }
        loop {
            self.initialiser(element, bytes)?;
            if !self.lexer.eat(b',') {
                return self.lexer.expect(b'}');
            }
        }
    }

    fn initial_value(&mut self, element: Type) -> Result<u64> {
        let Token::Name(name) = self.lexer.peek() else {
            let number = self.lexer.literal(element)?;
            if !self.lexer.eat(b'(') {
                return Ok(number);
            }
            // `0xFF00(symbol)` is the second byte of an address.
            let masked = self.initial_value(element)? & number;
            self.lexer.expect(b')')?;
            return Ok(masked.unbounded_shr(number.trailing_zeros()));
        };
        self.lexer.take();
        // Global and constant addresses are generic already.
        let base = if name == "generic" && self.lexer.eat(b'(') {
            let inner = self.initial_value(element)?;
            self.lexer.expect(b')')?;
            inner
        } else {
            self.address_of(name)?
        };
        Ok(base.wrapping_add(self.lexer.offset()?))
    }

    fn address_of(&mut self, name: &str) -> Result<u64> {
        match self.symbols.get(name) {
            Some(&Symbol::Fixed(Space::Global | Space::Const, address)) => Ok(address),
            Some(&Symbol::Function(index)) => {
                self.module.address_taken.insert(index);
                Ok(address::of_function(index))
            }
            _ => bail!(InvalidPtx, "`{name}` is no global variable or function"),
        }
    }
}
