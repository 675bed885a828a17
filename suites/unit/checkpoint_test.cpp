#include "harness/checkpoint/digest.h"
#include "harness/checkpoint/manifest.h"
#include "harness/checkpoint/verify.h"
#include "harness/hub/remote_file.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using checkpoint::Entry;
using results::Verdict;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kHash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
constexpr const char* kUpperHash = "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD";

std::vector<Entry> parse(std::string_view pattern) {
  return checkpoint::parse_manifest(fmt::format(fmt::runtime(pattern), kHash, kUpperHash), "list");
}

TEST(Digest, GivesThePublishedValueForAbc) { EXPECT_EQ(checkpoint::sha256(bytes_of(std::string_view("abc"))), kHash); }

TEST(Manifest, ChecksumListsAsToolsWriteThem) {
  for (const char* text :
       {"{0}  my model (2).gguf\n", "{1} *models/my model (2).gguf", "SHA256 (my model (2).gguf) = {0}\r\n",
        "\xef\xbb\xbfOur models, 2026\r\n\r\n# note\r\n  {0}\tC:\\models\\my model (2).gguf  \r\n\r\n"}) {
    const std::vector<Entry> entries = parse(text);
    ASSERT_EQ(entries.size(), 1) << text;
    EXPECT_EQ(entries[0].file, "my model (2).gguf");
    EXPECT_EQ(entries[0].sha256, kHash);
  }
}

TEST(Manifest, TablesAndJsonAsPeopleSaveThem) {
  for (
      const char* text :
      {"file,bytes,sha256\na.gguf,3057120,{0}\n", "file;bytes;sha256\na.gguf;3,057120E+06;{0}\n",
       "Models;;\n;;\nSHA-256;File Name;Size\n{1}; a.gguf ;3.057.120\n;;\nTotal;;3.057.120\n",
       "\"File\",\"Note\",\"Bytes\",\"SHA256\"\r\"a.gguf\",\"say \"\"hi\"\", twice\",\"3,057,120.00\",\"{0}\"\r",
       "file\tbytes\tsha256\na.gguf\t3 057 120\tsha256:{0}\n",
       "| File | Bytes | SHA-256 |\n|---|--:|---|\n| `a.gguf` | 3,057,120 | {0} |\n",
       R"([{{"file": "a.gguf", "bytes": 3057120, "sha256": "{0}"}}])",
       R"({{"about": "", "checkpoints": [{{"File": "a.gguf", "Size": "3057120", "SHA256": "{1}", "revision": null}}]}})"}) {
    const std::vector<Entry> entries = parse(text);
    ASSERT_EQ(entries.size(), 1) << text;
    EXPECT_EQ(entries[0].file, "a.gguf");
    EXPECT_EQ(entries[0].bytes, 3057120) << text;
    EXPECT_EQ(entries[0].sha256, kHash);
  }
}

TEST(Manifest, WhatCannotBeReadIsNamed) {
  const auto refusal = [](std::string_view text) { return error_of([&] { parse(text); }); };
  EXPECT_THAT(refusal("\n{0}0  a.gguf"), HasSubstr("manifest list: line 2: 'ba7816"));
  EXPECT_THAT(refusal("a.gguf,{0}"), HasSubstr("line 1: expected a SHA-256 and then a file name"));
  EXPECT_THAT(refusal("file,size,sha256\na.gguf,3.8 GB,{0}"), HasSubstr("the size '3.8 GB' is not a whole number"));
  EXPECT_THAT(refusal("file,size,sha256\na.gguf,3.80345E+09,{0}"), HasSubstr("not a whole number"));
  EXPECT_THAT(refusal("file,sha256,size\na.gguf,{0},3,057,120"), HasSubstr("more cells than the header"));
  EXPECT_THAT(refusal("file,sha256,hash\n"), HasSubstr("two columns"));
  EXPECT_THAT(refusal("nothing here"), HasSubstr("it lists no file"));
  EXPECT_THAT(refusal("[1,"), HasSubstr("not valid JSON"));
  EXPECT_THAT(refusal(std::string(100000, '[')), HasSubstr("nested deeper"));
  EXPECT_THAT(refusal("\xff\xfe"), HasSubstr("not UTF-8"));
}

TEST(Verify, OnlyAKnownHashPasses) {
  const std::string other(64, '1');
  const std::vector<Entry> entries = {
      {"a.gguf", 3, kHash}, {"b.gguf", 3, other}, {"sized.gguf", 3}, {"rumour.gguf", 3, other, false}};
  const auto expect = [&](const checkpoint::Identity& identity, Verdict verdict, const auto& reason) {
    const results::Check check = checkpoint::verify(identity, entries, "the list");
    EXPECT_EQ(check.verdict, verdict) << check.reason;
    EXPECT_THAT(check.reason, reason);
  };
  const std::string unknown(64, '2');
  expect({"A.GGUF", 3, kHash}, Verdict::kPass, HasSubstr("matches a.gguf"));
  expect({"renamed.gguf", 3, kHash}, Verdict::kPass, HasSubstr("matches a.gguf"));
  expect({"a.gguf", 3, unknown}, Verdict::kFail, HasSubstr("the SHA-256 is not ba7816"));
  expect({"a.gguf", 2, unknown}, Verdict::kFail, HasSubstr("it has 2 bytes, and the list gives 3"));
  expect({"b.gguf", 3, kHash}, Verdict::kFail, HasSubstr("its content is that of a.gguf"));
  expect({"new.gguf", 3, unknown}, Verdict::kInconclusive, StartsWith("unknown"));
  expect({"sized.gguf", 3, unknown}, Verdict::kInconclusive, StartsWith("unknown"));
  expect({"rumour.gguf", 3, unknown}, Verdict::kInconclusive, HasSubstr("on a single report"));
}

TEST(Catalogue, HasThePublishedOutputs) {
  for (const char* name : {"bonsai-2-27b", "Ternary-Bonsai-2-27B-PTQ1_0", "bonsai-8b", "bonsai-4b"}) {
    EXPECT_GE(checkpoint::find_by_name(name)->output.value().continuation.size(), 2) << name;
  }
  const checkpoint::PublishedOutput output = checkpoint::find_by_name("bonsai-2-27b")->output.value();
  EXPECT_TRUE(output.first_step_is_normalized);
  EXPECT_EQ(output.first_step.at(0).token, 25358);
  EXPECT_EQ(output.first_step.at(0).logit, -0.4143F);
}

TEST(RemoteNames, CatalogueNamesArePinnedUnlessARevisionIsGiven) {
  const auto described = [](std::string_view name) {
    const auto remote = hub::parse_remote_name(name);
    return remote ? fmt::format("{} {} {:.8} {:.8}", remote->repo, remote->file, remote->revision, remote->sha256)
                  : "none";
  };
  for (const char* name : {"Bonsai-27B", "bonsai-27b-q1_0.gguf", "prism-ml/Bonsai-27B-gguf:Bonsai-27B-Q1_0.gguf"}) {
    EXPECT_EQ(described(name), "prism-ml/Bonsai-27B-gguf Bonsai-27B-Q1_0.gguf f10afb35 17ef842e");
  }
  EXPECT_EQ(described("bonsai-27b@main"), "prism-ml/Bonsai-27B-gguf Bonsai-27B-Q1_0.gguf main ");
  EXPECT_EQ(described("me/repo/sub/a.gguf@v2"), "me/repo sub/a.gguf v2 ");
  for (const char* name :
       {"", "bonsai", "mame", "me/repo", "/me/repo/a", "me/repo/../a", "me/repo/a@../b", "me/repo/", "me/repo/a@"}) {
    EXPECT_EQ(described(name), "none") << name;
  }
}

}  // namespace
}  // namespace shohin::test
