#pragma once

#include "population/search.h"

/// The part of a search's fold that takes back what was known, and has it measured again.
namespace cultivar {

/// Times from any other fingerprint stop counting, and the elite is screened again.
void on_seated(Search& search, Device::Reader device);

/// Whether the search holds anything that the withdrawal would take back.
bool is_affected(const Search& search, Withdrawal::Reader withdrawal);
void on_withdrawn(Search& search, Withdrawal::Reader withdrawal);

void on_quarantined(Search& search, Quarantine::Reader quarantine);

}  // namespace cultivar
