#include "engine/jit/cache.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "engine/folder.h"
#include "support/error.h"

namespace softwarp::engine::jit {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

class CacheTest : public FolderTest {
 protected:
  static std::string key(int number) { return digest({std::to_string(number)}); }
  [[nodiscard]] fs::path entry(int number) const { return folder / (key(number) + ".code"); }
  [[nodiscard]] long file_count() const {
    return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
  }

  /// Room for three small entries.
  const Cache cache{folder, uint64_t{3} * 4096};
};

TEST(Digest, IsBlake2bOfLengthsAndParts) {
  // Python: hashlib.blake2b(struct.pack("<Q2sQ1s", 2, b"ab", 1, b"c"), digest_size=32)
  EXPECT_EQ(digest({"ab", "c"}),
            "20263e794775e4edf2b306c0f306af9e50175c831c857604b481e847f790bf95");
}

TEST_F(CacheTest, FindsWhatAnotherHasStored) {
  const std::string code("a\0b", 3);
  cache.store(key(1), code);
  EXPECT_EQ(Cache(folder, 1 << 20).find(key(1)), code);
  EXPECT_EQ(cache.find(key(2)), std::nullopt);
}

TEST_F(CacheTest, MakesItsFolderOnlyToStoreAndKeepsItPrivate) {
  const Cache deep(folder / "a/b", 1 << 20);
  EXPECT_EQ(deep.find(key(1)), std::nullopt);
  EXPECT_EQ(file_count(), 0);
  deep.store(key(1), "code");
  EXPECT_EQ(fs::status(folder / "a/b").permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(folder / "a/b" / entry(1).filename()).permissions(), fs::perms{0600});
}

TEST_F(CacheTest, RejectsEveryChangedByteAndEveryTruncation) {
  cache.store(key(1), "some code");
  const std::string whole = read_file(entry(1));
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, i), whole + '\0'}) {
      write_file(entry(1), damaged);
      EXPECT_EQ(cache.find(key(1)), std::nullopt) << i;
    }
  }
  cache.store(key(1), "some code");
  EXPECT_EQ(cache.find(key(1)), "some code");
}

TEST_F(CacheTest, RejectsAnotherKeysEntryAndWhatIsNoFile) {
  cache.store(key(1), "code");
  fs::copy(entry(1), entry(2));
  mkfifo(entry(3).c_str(), 0600);
  EXPECT_EQ(cache.find(key(2)), std::nullopt);
  EXPECT_EQ(cache.find(key(3)), std::nullopt);
}

TEST_F(CacheTest, TrustsNothingThatOthersCanWrite) {
  cache.store(key(1), "code");
  for (const fs::path& path : {entry(1), folder}) {
    for (const fs::perms bit : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(path, bit, fs::perm_options::add);
      EXPECT_EQ(cache.find(key(1)), std::nullopt);
      fs::permissions(path, bit, fs::perm_options::remove);
      EXPECT_EQ(cache.find(key(1)), "code");
    }
  }
  fs::permissions(folder, fs::perms::all);
  EXPECT_THAT([&] { cache.store(key(2), "code"); }, ThrowsMessage<Error>(HasSubstr("other users")));
  EXPECT_EQ(file_count(), 1);
}

TEST_F(CacheTest, TrustsNothingThatAnotherOwns) {
  cache.store(key(1), "code");
  if (chown(entry(1).c_str(), geteuid() + 1, -1) != 0) GTEST_SKIP() << "only root gives files away";
  EXPECT_EQ(cache.find(key(1)), std::nullopt);
}

TEST_F(CacheTest, RemovesWhatWasUsedLongestAgoAndNothingForeign) {
  write_file(folder / "notes.code", std::string(100'000, 'x'));
  write_file(entry(9).string() + ".0badf00d", "left by a writer that died");
  for (const int number : {1, 2, 3}) cache.store(key(number), "code");
  EXPECT_TRUE(cache.find(key(1)));
  cache.store(key(4), "code");
  cache.store(key(5), std::string(20'000, 'x'));
  for (const int number : {1, 3, 4}) EXPECT_TRUE(cache.find(key(number))) << number;
  EXPECT_TRUE(fs::exists(folder / "notes.code"));
  EXPECT_EQ(file_count(), 4);
}

TEST_F(CacheTest, GivesWholeEntriesOrNoneAmongConcurrentWriters) {
  std::vector<std::jthread> writers(4);
  for (std::jthread& writer : writers) {
    writer = std::jthread([&] {
      for (int i = 0; i < 200; ++i) {
        const std::string code(3000, static_cast<char>(i % 5));
        cache.store(key(i % 5), code);
        EXPECT_EQ(cache.find(key(i % 5)).value_or(code), code);
      }
    });
  }
  writers.clear();
  EXPECT_LE(file_count(), 3);
}

TEST_F(CacheTest, NamesAFolderThatCannotBeMade) {
  const Cache broken("/dev/null/cache", 1 << 20);
  EXPECT_EQ(broken.find(key(1)), std::nullopt);
  EXPECT_THAT([&] { broken.store(key(1), "code"); },
              ThrowsMessage<Error>(HasSubstr("/dev/null/cache: Not a directory")));
}

TEST_F(CacheTest, TakesItsFolderAndSizeFromVariables) {
  setenv("SOFTWARP_CACHE_DIR", folder.c_str(), 1);
  for (const auto& [size, kept] : {std::pair{"0", 0}, {"4096", 1}, {"8K", 2}, {"1M", 4}}) {
    setenv("SOFTWARP_CACHE_SIZE", size, 1);
    for (int i = 0; i < 4; ++i) Cache::from_environment().store(key(i), "code");
    EXPECT_EQ(file_count(), kept) << size;
  }
  unsetenv("SOFTWARP_CACHE_DIR");
  setenv("XDG_CACHE_HOME", folder.c_str(), 1);
  Cache::from_environment().store(key(1), "code");
  EXPECT_TRUE(fs::exists(folder / "softwarp/kernels" / entry(1).filename()));

  for (const char* size : {"-1", "M", "1T", "1.5G", "99999999999G"}) {
    setenv("SOFTWARP_CACHE_SIZE", size, 1);
    EXPECT_THAT(Cache::from_environment, ThrowsMessage<Error>(HasSubstr("SOFTWARP_CACHE_SIZE")));
  }
}

}  // namespace
}  // namespace softwarp::engine::jit
