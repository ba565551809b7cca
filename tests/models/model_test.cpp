#include "models/endpoint.h"
#include "tests/models/asking.h"

namespace cultivar {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

using ModelSpec = WithoutKeys;

TEST_F(ModelSpec, NameLeavesOutTheAddressOrFolder) {
  EXPECT_EQ(model_name("openai:big@http://localhost/v1"), "openai:big");
  EXPECT_EQ(model_name("openai:org/big:8b@q4@https://localhost/v1"), "openai:org/big:8b@q4");
  EXPECT_EQ(model_name("openai:@org/big@http://localhost/v1"), "openai:@org/big");
  EXPECT_EQ(model_name("exchange:some/folder"), "exchange");
}

TEST_F(ModelSpec, NameIsItsOwnName) {
  EXPECT_EQ(model_name("openai:org/big:8b@q4"), "openai:org/big:8b@q4");
  EXPECT_EQ(model_name("exchange"), "exchange");
}

TEST_F(ModelSpec, UnknownProviderGetsASuggestion) {
  EXPECT_THAT([] { model_name("opnai:big"); }, ThrowsMessage<InputError>(HasSubstr("'openai'?")));
  EXPECT_THAT([] { model_name("big"); }, ThrowsMessage<InputError>(HasSubstr("PROVIDER:NAME")));
}

TEST_F(ModelSpec, IncompleteSpecIsRefused) {
  for (const char* spec : {"", "openai", "openai:", "openai:@http://localhost",
                           "openai:big@http://", "exchange", "exchange:"}) {
    EXPECT_THROW(open_model(spec), InputError) << spec;
  }
}

TEST_F(ModelSpec, MistypedAddressIsNotTakenForAName) {
  for (const char* spec :
       {"openai:big@localhost:8000", "openai:big@htp://localhost", "openai:http://localhost/v1"}) {
    EXPECT_THAT([&] { model_name(spec); }, ThrowsMessage<InputError>(HasSubstr("http://"))) << spec;
  }
}

TEST_F(ModelSpec, SecretInAnAddressIsRefusedAndNotRepeated) {
  for (const char* spec : {"openai:big@http://me:hunter2@localhost/v1",
                           "openai:big@http://localhost/v1?key=hunter2"}) {
    EXPECT_THAT([&] { open_model(spec); }, ThrowsMessage<InputError>(Not(HasSubstr("hunter2"))));
  }
}

TEST_F(ModelSpec, AddressMayEndInASlashOrTheWholePath) {
  EXPECT_EQ(model_endpoint(kChat, "big@http://localhost/v1/").base_url, "http://localhost/v1");
  EXPECT_EQ(model_endpoint(kChat, "big@http://localhost/v1/chat/completions").base_url,
            "http://localhost/v1");
}

TEST_F(ModelSpec, OpenAiNeedsItsOwnKey) {
  setenv("CULTIVAR_API_KEY", "for-others", 1);
  EXPECT_THAT([] { model_endpoint(kChat, "big"); },
              ThrowsMessage<InputError>(HasSubstr("OPENAI_API_KEY")));
}

TEST_F(ModelSpec, OpenAiItselfIsAskedThroughResponsesUnlessTheAddressSaysOtherwise) {
  setenv("OPENAI_API_KEY", "for-openai", 1);
  EXPECT_EQ(model_endpoint(kChat, "big").dialect, &kResponses);
  EXPECT_EQ(model_endpoint(kChat, "big@https://api.openai.com/v1").path, "/responses");
  EXPECT_EQ(model_endpoint(kChat, "big@https://api.openai.com/v1/chat/completions").dialect,
            &kChat);
  EXPECT_EQ(model_endpoint(kChat, "big@http://localhost/v1").dialect, &kChat);
}

TEST_F(ModelSpec, EachKeyIsForItsOwnHosts) {
  setenv("OPENAI_API_KEY", "for-openai\n", 1);
  setenv("CULTIVAR_API_KEY", "for-others", 1);
  EXPECT_EQ(model_endpoint(kChat, "big").key, "for-openai");
  setenv("ANTHROPIC_API_KEY", "for-anthropic", 1);
  EXPECT_EQ(model_endpoint(kResponses, "big").key, "for-openai");
  EXPECT_EQ(model_endpoint(kMessages, "big").key, "for-anthropic");
  EXPECT_EQ(model_endpoint(kMessages, "big@https://api.openai.com/v1").key, "for-others");
  EXPECT_EQ(model_endpoint(kChat, "big@https://api.openai.com.invalid/v1").key, "for-others");
  EXPECT_EQ(model_endpoint(kChat, "big@https://localhost/api.openai.com").key, "for-others");
  EXPECT_THROW(model_endpoint(kChat, "big@http://api.openai.com/v1"), InputError);
}

TEST_F(ModelSpec, KeyOfSeveralLinesIsRefused) {
  setenv("CULTIVAR_API_KEY", "one\ntwo", 1);
  EXPECT_THROW(model_endpoint(kChat, "big@http://localhost"), InputError);
}

}  // namespace
}  // namespace cultivar
