#pragma once

#include "population/search.h"

/// The part of a search's fold that is about what models were asked.
namespace cultivar {

void on_asked(Search& search, Question::Reader question, const BlobReader& blobs);
void on_answered(Search& search, Answer::Reader answer, const BlobReader& blobs);
/// Of a variant that a reply made.
void on_first_verdict(Search& search, const VariantState& child);
void on_charged(Search& search, const std::string& job);
void on_concluded(Search& search, Conclusion::Reader conclusion);

}  // namespace cultivar
