#include "search/sources/asked_profiles.h"
#include "search/sources/champion_duels.h"
#include "search/sources/final_timing.h"
#include "search/sources/knob_trials.h"
#include "search/sources/new_attempts.h"
#include "search/sources/profiles.h"
#include "search/sources/reference_timing.h"
#include "search/sources/repairs.h"
#include "search/sources/resent_calls.h"
#include "search/sources/screens.h"
#include "search/sources/skill_duels.h"
#include "search/sources/skill_exercises.h"
#include "search/sources/splices.h"

namespace cultivar {
namespace {

template <typename... Source>
WorkSources make_sources(SearchContext& context) {
  WorkSources sources;
  (sources.push_back(std::make_unique<Source>(context)), ...);
  return sources;
}

}  // namespace

WorkSources work_sources_for(SearchContext& context) {
  return make_sources<ReferenceTiming,  //
                      SkillDuels,       //
                      Profiles,         // One is brief, and model calls wait for it.
                      AskedProfiles,    //
                      ChampionDuels,    //
                      Screens,          //
                      Splices,          //
                      FinalTiming,      //
                      KnobTrials,       //
                      ResentCalls,      //
                      Repairs,          //
                      SkillExercises,   //
                      NewAttempts>(context);
}

}  // namespace cultivar
