#pragma once

#include <string>
#include <vector>

#include "protocol/wire.capnp.h"
#include "search/tuning/knob_search.h"
#include "search/work.h"

/// Writing a search's evaluate jobs, and recording what they find.
namespace cultivar {

/// The id of an evaluate job. What was measured before times were taken back gets a new one.
std::string evaluation_id(const Journal& journal, std::string what);
DeviceWork screen_of(const Journal& journal, VariantId id);

/// The incumbent's latency on each workload. Empty if there is none.
std::vector<double> latencies_to_beat(const Search& search);
Record<Job> evaluate_job(const Search& search, const DeviceWork& work, const KnobSearch& knobs);

/// Not if it is recorded already, or the search has moved on to another fingerprint.
bool is_wanted(const Journal& journal, const std::string& job, Evaluation::Reader evaluation);
/// Whether it can be a result of this search's.
bool is_sound(const Search& search, Evaluation::Reader evaluation);
/// The judge applies the same rule, but only to know when to stop.
bool has_won_duel(Evaluation::Reader duel);
void record_evaluation(Journal& journal, const std::string& job, Evaluation::Reader evaluation);

}  // namespace cultivar
