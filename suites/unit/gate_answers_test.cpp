#include <cmath>

#include "harness/gate/answers.h"
#include "harness/tools/tools.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using results::Verdict;
using testing::HasSubstr;

// Each token has " rival" as its runner-up, `margin` behind.
Answer answer_of(const std::vector<std::string>& tokens, double margin = 3) {
  Answer answer{.finish = "stop", .prompt_tokens = 10};
  const double best = -std::log1p(std::exp(-margin));
  for (const std::string& token : tokens) {
    answer.content += token;
    answer.logprobs.push_back({token, {{token, best}, {token == " rival" ? " b" : " rival", best - margin}}});
  }
  return answer;
}

class GateAnswers : public testing::Test {
 protected:
  // The two sides differ only on the first prompt.
  results::Check judged(const Answer& before, const Answer& after, const std::string& candidate_runtime = "shohin") {
    gate::Answers baseline{"shohin"};
    for (const gate::Prompt& prompt : prompts_) baseline.by_prompt[prompt.name] = answer_of({"a", " b", " c"});
    gate::Answers candidate{candidate_runtime, baseline.by_prompt};
    baseline.by_prompt[prompts_.front().name] = before;
    candidate.by_prompt[prompts_.front().name] = after;
    baseline = gate::parse_answers(gate::serialize(baseline, prompts_), prompts_);
    return gate::judge_answers(prompts_, &baseline, candidate, gate::kDefaultMaxKl).check;
  }

  std::vector<gate::Prompt> prompts_ = gate::fixed_prompts(true);
};

TEST_F(GateAnswers, RepliesMayPartOnlyAtANearTie) {
  const auto parting_at = [this](double margin) {
    return judged(answer_of({"a", " b", " c"}, margin), answer_of({"a", " rival", " d"}, margin));
  };
  EXPECT_EQ(parting_at(0.2).verdict, Verdict::kPass);
  EXPECT_THAT(parting_at(0.6).reason, HasSubstr("by token 2, and not at a near-tie"));
  // A flat distribution does not excuse a token that the other side does not even list.
  EXPECT_EQ(judged(answer_of({"a", " b"}, 0), answer_of({"a", " z"}, 0)).verdict, Verdict::kFail);
}

TEST_F(GateAnswers, TheSameTokensFailIfTheirProbabilitiesOrTheirTextDiffer) {
  const std::vector<std::string> tokens(16, "a");
  EXPECT_EQ(judged(answer_of(tokens, 1), answer_of(tokens, 1.1)).verdict, Verdict::kPass);
  EXPECT_THAT(judged(answer_of(tokens, 1), answer_of(tokens, 2)).reason, HasSubstr("distributions differ"));
  Answer garbled = answer_of(tokens);
  garbled.content += "!";
  EXPECT_THAT(judged(answer_of(tokens), garbled).reason, HasSubstr("but the replies are not"));
}

TEST_F(GateAnswers, AnEarlyEndFailsButAListedEndTokenDoesNot) {
  EXPECT_EQ(judged(answer_of({"a", " b"}), answer_of({"a"})).verdict, Verdict::kFail);
  EXPECT_EQ(judged(answer_of({"a", " b"}), answer_of({"a", " b", ""}), "llama.cpp").verdict, Verdict::kPass);
}

TEST_F(GateAnswers, ACutCharacterExcusesNothingBeforeIt) {
  EXPECT_EQ(judged(answer_of({"a", " b"}), answer_of({"\xef\xbf\xbd", " z"})).verdict, Verdict::kFail);
}

TEST_F(GateAnswers, OneEngineMustKeepItsPromptAndItsLogprobs) {
  const Answer sound = answer_of({"a", " b"});
  Answer longer_prompt = sound;
  longer_prompt.prompt_tokens = 11;
  Answer plain = sound;
  plain.logprobs.clear();
  EXPECT_THAT(judged(sound, longer_prompt).reason, HasSubstr("chat template or the tokenizer"));
  EXPECT_THAT(judged(sound, plain).reason, HasSubstr("no logprobs"));
  for (const Answer& other : {longer_prompt, plain})
    EXPECT_THAT(judged(sound, other, "vllm").coverage, HasSubstr("1 replies as text alone"));
}

TEST_F(GateAnswers, ABaselinesRefusalExcusesNoHangAndNoServerError) {
  const Answer refused{.status = 400, .error = "HTTP 400"};
  EXPECT_EQ(judged(refused, refused).verdict, Verdict::kPass);
  EXPECT_EQ(judged(refused, {.status = 500, .error = "HTTP 500"}).verdict, Verdict::kFail);
  EXPECT_EQ(judged(refused, {.error = "no answer", .out_of_time = true}).verdict, Verdict::kFail);
}

TEST_F(GateAnswers, StoredAnswersToOtherPromptsAreNoEvidence) {
  gate::Answers answers{"shohin"};
  for (const gate::Prompt& prompt : prompts_) answers.by_prompt[prompt.name] = answer_of({"a"});
  const std::string stored = gate::serialize(answers, prompts_);
  prompts_.front().request["max_tokens"] = 1;
  const gate::Answers baseline = gate::parse_answers(stored, prompts_);
  EXPECT_EQ(gate::judge_answers(prompts_, &baseline, answers, 1).check.verdict, Verdict::kInconclusive);
}

TEST(PairedScores, TooFewCasesForTheSignTestDoNotMakeALossAPass) {
  const auto compared = [](size_t cases, size_t lost) {
    results::Check before;
    results::Check after;
    for (size_t i = 0; i < cases; ++i) {
      before.samples.push_back({"passed", fmt::format("{} (whole)", i), 1});
      after.samples.push_back({"passed", fmt::format("{} (whole)", i), i < lost ? 0.0 : 1.0});
    }
    return tools::compare_scores(before, after).verdict;
  };
  EXPECT_EQ(compared(4, 4), Verdict::kInconclusive);
  EXPECT_EQ(compared(32, 3), Verdict::kPass);
  EXPECT_EQ(compared(32, 5), Verdict::kFail);
}

}  // namespace
}  // namespace shohin::test
