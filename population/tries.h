#pragma once

#include <vector>

#include "population/search.h"

/// The kernels that a model has had judged while its question was open.
namespace cultivar {

void on_tried(Search& search, Try::Reader tried);

/// The first variants of the families that the attempt has brought, by its tries and its answer.
std::vector<VariantId> children_of(const Attempt& attempt);

/// How many of its tries were new to the search.
std::size_t tries_used(const Attempt& attempt);

/// Of those families, the one that has done best so far or, if none has passed, the latest.
VariantId best_child(const Search& search, const Attempt& attempt);

/// Makes that family the attempt's child, which its conclusion is about.
void credit_best_child(const Search& search, Attempt& attempt);

}  // namespace cultivar
