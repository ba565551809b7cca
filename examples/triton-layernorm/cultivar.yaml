languages: [python]
policy: {library_calls: false}
