//! The terms of one variable, pair or triple, in rungs of rising complexity.

use std::ops::Range;

use super::terms::{Factor, Term, Variable, term};

pub struct Chain {
    members: [u16; 3],
    arity: usize,
    /// The rungs already in the model.
    pub depth: usize,
    /// The rungs to try while none is.
    horizon: usize,
    /// Whether the last look found nothing, so that only a full scan looks again.
    pub dormant: bool,
}

impl Chain {
    /// A single variable, tried up to about `frequency` half turns.
    pub fn curve(variable: u16, frequency: usize) -> Self {
        let last = (0..).find(|&rung| waves(rung).end > frequency).unwrap_or(0);
        Self::product(&[variable], last + 1)
    }

    pub fn product(variables: &[u16], horizon: usize) -> Self {
        let mut members = [0; 3];
        members[..variables.len()].copy_from_slice(variables);
        Self {
            members,
            arity: variables.len(),
            depth: 0,
            horizon,
            dormant: false,
        }
    }

    pub fn variables(&self) -> &[u16] {
        &self.members[..self.arity]
    }

    /// The rungs to try next. A surface may be even or odd, so that every other rung is empty.
    pub fn next_rungs(&self) -> Range<usize> {
        let ahead = match (self.depth, self.arity) {
            (0, _) => 0,
            (3.., 2) => 4,
            _ => 2,
        };
        self.depth..self.horizon.max(self.depth + ahead)
    }

    /// Appends the terms of one rung.
    pub fn rung(&self, all: &[&Variable], rung: usize, terms: &mut Vec<Term>) {
        if let [v] = *self.variables() {
            return curve_rung(v, all[v as usize], rung, &mut |factor| {
                terms.push(term(&[factor]))
            });
        }
        let members = || self.variables().iter().map(|&v| all[v as usize]);
        if rung > 0 && members().all(|member| member.axis.is_none()) {
            return;
        }
        // Polynomials first, since products such as z1 * z2 are common; then waves by total order.
        let (shape, extra_orders): (Shape, _) = match rung {
            0 | 1 => (Factor::Power, rung..rung + 1),
            2 => (Factor::Wave, 0..2),
            _ => (Factor::Wave, rung - 1..rung),
        };
        extra_orders.for_each(|extra| self.products(all, shape, extra, 0, term(&[]), terms));
        if rung == 0 && members().any(|member| member.raw.is_some()) {
            let unwarp = |factor| match factor {
                Factor::Power(v, 1) if all[v as usize].raw.is_some() => Factor::Raw(v),
                other => other,
            };
            let start = terms.len() - self.first_rung_size(all);
            for at in start..terms.len() {
                terms.push(terms[at].map(unwarp));
            }
        }
    }

    /// The number of products of the variables' levels and linear terms.
    pub fn first_rung_size(&self, all: &[&Variable]) -> usize {
        let members = self.variables().iter().map(|&v| all[v as usize]);
        members
            .map(|member| {
                if member.axis.is_some() {
                    1
                } else {
                    member.max_order()
                }
            })
            .product()
    }

    /// Completes `term` from `position` on, sharing out `extra` orders above the first.
    fn products(
        &self,
        all: &[&Variable],
        shape: Shape,
        extra: usize,
        position: usize,
        mut term: Term,
        terms: &mut Vec<Term>,
    ) {
        let Some(&v) = self.variables().get(position) else {
            return terms.extend((extra == 0).then_some(term));
        };
        let variable = all[v as usize];
        let numeric = variable.axis.is_some();
        for order in 1..=variable
            .max_order()
            .min(if numeric { extra + 1 } else { usize::MAX })
        {
            term[position] = if numeric { shape } else { Factor::Level }(v, order as u16);
            let left = if numeric { extra + 1 - order } else { extra };
            self.products(all, shape, left, position + 1, term, terms);
        }
    }
}

type Shape = fn(u16, u16) -> Factor;

fn curve_rung(v: u16, variable: &Variable, rung: usize, push: &mut impl FnMut(Factor)) {
    match (variable.is_continuous(), rung) {
        (true, 0) if variable.raw.is_some() => [Factor::Raw(v), Factor::Power(v, 1)]
            .into_iter()
            .for_each(push),
        (true, 0 | 1) => push(Factor::Power(v, rung as u16 + 1)),
        (true, 2) => push(Factor::Bend(v)),
        (true, 3) => [Factor::Power(v, 3), Factor::Wave(v, 2)]
            .into_iter()
            .for_each(push),
        (true, _) => waves(rung).for_each(|order| push(Factor::Wave(v, order as u16))),
        (false, 0) => {
            (1..=variable.max_order()).for_each(|level| push(Factor::Level(v, level as u16)))
        }
        (false, _) => {}
    }
}

/// The frequencies that a single variable's rung adds, about half as many again each time.
fn waves(rung: usize) -> Range<usize> {
    let end = |rung: usize| (0..rung).fold(1, |end, _| end + 2.max(end / 2));
    end(rung.saturating_sub(3))..end(rung.saturating_sub(2))
}
