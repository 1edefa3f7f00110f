//! Charts made of block characters, which read the same without colour.

/// From empty to full, in eighths.
const RISING: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const WIDENING: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// `1234567` as `1.2M`.
pub fn rounded(number: i64) -> String {
    let mut amount = number as f64;
    for unit in ["", "k", "M"] {
        if amount.abs() < 999.5 {
            let decimals = usize::from(!unit.is_empty() && amount.abs() < 99.95);
            return format!("{amount:.decimals$}{unit}");
        }
        amount /= 1000.0;
    }
    format!("{amount:.1}B")
}

/// How many eighths of a character `value` fills. Anything above zero shows.
fn eighths(value: u64, highest: u64, characters: usize) -> usize {
    (value as f64 / highest.max(1) as f64 * (8 * characters) as f64).ceil() as usize
}

pub fn bar(value: u64, highest: u64, width: usize) -> String {
    let eighths = eighths(value, highest, width);
    "█".repeat(eighths / 8) + WIDENING[eighths % 8]
}

/// One column for each value, as lines from the top down. A value below zero is empty.
pub fn columns(values: &[i64], rows: usize, most_width: usize) -> Vec<String> {
    let values: Vec<u64> = values.iter().map(|value| value.max(&0).unsigned_abs()).collect();
    let highest = values.iter().copied().max().unwrap_or(0);
    let column_width = (most_width / values.len().max(1)).clamp(1, 4);
    let line = |row: usize| {
        let mut line = String::new();
        for value in &values {
            let block = RISING[eighths(*value, highest, rows).saturating_sub(8 * row).min(8)];
            line.extend(std::iter::repeat_n(block, (column_width - 1).max(1)));
            if column_width > 1 {
                line.push(' ');
            }
        }
        line
    };
    (0..rows).rev().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_rounded_to_three_digits() {
        let shown = [999, 1000, -45_678, 999_499, 999_500, 2_500_000_000].map(rounded);
        assert_eq!(shown, ["999", "1.0k", "-45.7k", "999k", "1.0M", "2.5B"]);
    }

    #[test]
    fn columns_are_as_high_as_their_share_of_the_highest() {
        assert_eq!(columns(&[100, 50, 1, -5], 2, 4), ["█   ", "██▁ "]);
    }

    #[test]
    fn a_bar_is_as_long_as_its_share_of_the_longest() {
        assert_eq!([bar(80, 80, 2), bar(60, 80, 2), bar(0, 0, 2)], ["██", "█▌", ""]);
    }
}
