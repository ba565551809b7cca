flags: [--expt-relaxed-constexpr, -DNDEBUG]
