//! The prices of European options.

use omp::prelude::*;

/// The normal distribution function, within 1e-7 (Abramowitz and Stegun, 26.2.17).
#[inline]
fn normal(x: f64) -> f64 {
    let k = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let series =
        k * (0.319_381_53 + k * (-0.356_563_782 + k * (1.781_477_937 + k * (-1.821_255_978 + k * 1.330_274_429))));
    let tail = 0.398_942_280_401_432_7 * (-0.5 * x * x).exp() * series;
    if x > 0.0 { 1.0 - tail } else { tail }
}

/// The price of the right to buy for `strike`, after `years`, what now costs `spot`.
#[inline]
pub fn call(spot: f64, strike: f64, years: f64, rate: f64, volatility: f64) -> f64 {
    let spread = volatility * years.sqrt();
    let upper = ((spot / strike).ln() + (rate + 0.5 * volatility * volatility) * years) / spread;
    spot * normal(upper) - strike * (-rate * years).exp() * normal(upper - spread)
}

/// Sets each price to that of a [`call`].
#[target(map(from: prices), ompx_contract)]
pub fn calls(prices: &mut [f64], spots: &[f64], strikes: &[f64], years: &[f64], rate: f64, volatility: f64) {
    #[omp(teams distribute parallel for)]
    for i in 0..prices.len() {
        prices[i] = call(spots[i], strikes[i], years[i], rate, volatility);
    }
}
