#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace shohin::results {

// A thin layer over SQLite: bound parameters, and exceptions that name the file. For one thread at a time.
class Database {
 public:
  using Parameter = std::variant<std::nullptr_t, int64_t, double, std::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    std::optional<double> real(int column) const;
    std::string text(int column) const;  // Empty for NULL.

   private:
    sqlite3_stmt* statement_;
  };

  explicit Database(const std::filesystem::path& path);
  // A copy in a temporary file of SQLite's own, so that reading and migrating it changes nothing at `path`.
  static Database copy_of(const std::filesystem::path& path);

  // Several statements, without parameters.
  void script(const std::string& sql);
  void execute(const char* sql, std::initializer_list<Parameter> parameters = {},
               const std::function<void(const Row&)>& each_row = {});
  int64_t integer(const char* sql, std::initializer_list<Parameter> parameters = {});
  // Runs an INSERT, and returns the new row's id.
  int64_t insert(const char* sql, std::initializer_list<Parameter> parameters);
  // Runs `work` in a transaction, which is rolled back if it throws.
  void transaction(const std::function<void()>& work);

  [[noreturn]] void fail(const std::string& cause) const;

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Database(std::string name, const std::string& file, int flags);

  void check(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  // Prepared statements, keyed by their SQL. They are cached because preparing one takes longer than running it.
  std::map<std::string, Statement, std::less<>> idle_statements_;
};

}  // namespace shohin::results
