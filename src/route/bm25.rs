//! Field-weighted BM25, with each term's weight in each document worked out in advance.

use super::vocabulary::Term;

/// How much a field counts, and how far its length is held against it (BM25's `b`).
pub struct Field {
    weight: f64,
    length_penalty: f64,
}

impl Field {
    pub const fn new(weight: f64, length_penalty: f64) -> Self {
        Self { weight, length_penalty }
    }
}

/// The terms in each field.
pub type Document<const FIELDS: usize> = [Vec<Term>; FIELDS];

pub struct Corpus {
    documents: usize,
    /// For each term, the documents that hold it and how strongly, from 0 to 1.
    postings: Vec<Vec<(u32, f32)>>,
}

impl Corpus {
    /// `saturation` is BM25's `k1`. Every term must be less than `terms`.
    pub fn build<const FIELDS: usize>(
        documents: &[Document<FIELDS>],
        fields: &[Field; FIELDS],
        saturation: f64,
        terms: usize,
    ) -> Self {
        let usual_lengths: [f64; FIELDS] = std::array::from_fn(|field| {
            let lengths = documents.iter().map(|document| document[field].len());
            let filled = lengths.clone().filter(|&length| length > 0).count();
            lengths.sum::<usize>().max(1) as f64 / filled.max(1) as f64
        });
        let mut postings: Vec<Vec<(u32, f32)>> = vec![Vec::new(); terms];
        for (position, document) in (0..).zip(documents) {
            for ((terms, field), usual) in document.iter().zip(fields).zip(usual_lengths) {
                let excess = terms.len() as f64 / usual - 1.0;
                let weight = (field.weight / (1.0 + field.length_penalty * excess)) as f32;
                for &term in terms {
                    let holders = &mut postings[term as usize];
                    match holders.last_mut() {
                        Some((last, frequency)) if *last == position => *frequency += weight,
                        _ => holders.push((position, weight)),
                    }
                }
            }
        }
        for holders in &mut postings {
            holders.shrink_to_fit();
            for (_, frequency) in holders {
                *frequency /= saturation as f32 + *frequency;
            }
        }
        Self { documents: documents.len(), postings }
    }

    pub fn len(&self) -> usize {
        self.documents
    }

    /// The documents that hold a term, and how strongly, from 0 to 1.
    pub fn holders(&self, term: Term) -> impl Iterator<Item = (usize, f64)> {
        let postings = self.postings[term as usize].iter();
        postings.map(|&(document, strength)| (document as usize, f64::from(strength)))
    }

    /// Inverse document frequency, scaled so that a term found in one document has 1.
    ///
    /// The scale lets a lead in points mean the same with three servers as with a hundred.
    pub fn rarity(&self, term: Term) -> f64 {
        // Among very few documents, a term that two of them share is not thereby common.
        const FEWEST_DOCUMENTS: usize = 8;
        let all = self.documents.max(FEWEST_DOCUMENTS) as f64;
        let idf = |holders: f64| (1.0 + (all - holders + 0.5) / (holders + 0.5)).ln();
        idf(self.postings[term as usize].len().max(1) as f64) / idf(1.0)
    }
}
