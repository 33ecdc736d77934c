#include "tools/dgemm_bench/cluster/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <tuple>

namespace caldgemm::bench {
namespace {

struct MetricRule {
  const char *kind, *unit;
  bool has_min, has_max;
  const char* advice;
  double min_deviation = 0;  // A smaller one is accepted at any tolerance.
};

// Indexed by Metric.
constexpr auto metric_rules = std::to_array<MetricRule>({
    {"rate_outlier", "GFLOP/s", true, false,
     "Linpack runs at the rate of its slowest device. Run `dgemm_bench devices` on that host."},
    {"link_outlier", "GB/s", true, false, "Reseat the card or its riser, and check the slot's settings."},
    {"network_outlier", "GB/s", true, false, "Check the network adapter, its cable and the switch ports."},
    {"temperature_outlier", "C", false, true, "Check the fans, the air flow and the heat sink.", 5},
    {"power_outlier", "W", true, true, "Compare the power limits and clocks in `dgemm_bench devices`."},
});

// Of an even count, the upper or the lower of the two middle values, so that of two devices the better one
// is the reference.
double select_median(const std::vector<double>& sorted, bool prefers_upper) {
  return sorted[(sorted.size() - (prefers_upper ? 0 : 1)) / 2];
}

struct Observation {
  RankingEntry* subject;  // A device, or a host.
  double value;
  const std::string* peer = nullptr;  // The receiving host of a network path.
};

class Comparator {
 public:
  explicit Comparator(double tolerance) { comparison_.tolerance = tolerance; }

  void add_record(const ResultRecord& record) {
    ++comparison_.result_count;
    RankingEntry& host = get_entry(record.host, {});
    std::map<std::string_view, RankingEntry*> entries;
    for (const Component& component : record.components) {
      RankingEntry& entry = get_entry(record.host, component);
      entries[component.id] = &entry;
      for (const auto& [metric, quantity, value] : component.samples)
        groups_[{metric, quantity, component.model}].push_back({&entry, value});
    }
    for (const auto& [sender, rate] : record.links)
      paths_.push_back({&get_entry(sender, {}), rate, &record.host});
    Inventory& inventory = inventories_[{record.command, record.host}];
    inventory.cpu_model = record.cpu_model;
    if (!record.gpu_model.empty()) inventory.gpu_model = record.gpu_model;
    inventory.gpus.insert(record.gpus.begin(), record.gpus.end());
    host.gpu_count = std::max(host.gpu_count, std::ssize(inventory.gpus));
    for (const Finding& finding : record.findings)
      import_finding(entries.contains(finding.subject) ? *entries[finding.subject] : host, finding);
  }

  Comparison finish() {
    for (const auto& [key, observations] : groups_) {
      const auto& [metric, quantity, model] = key;
      check_group(metric, {std::string(quantity), std::string(model), ""}, observations);
    }
    check_network();
    check_gpu_counts();
    for (auto& [kind, repeated] : repeated_findings_) {
      if (repeated.count > 1) repeated.first.subject += fmt::format(" and {} more", repeated.count - 1);
      comparison_.findings.push_back(repeated.first);
    }
    order_findings();
    for (auto& [key, entry] : entries_)
      (entry.id.empty() ? comparison_.hosts : comparison_.devices).push_back(std::move(entry));
    for (auto* ranking : {&comparison_.hosts, &comparison_.devices})
      std::ranges::stable_sort(*ranking, {}, &RankingEntry::relative_rate);
    return std::move(comparison_);
  }

 private:
  struct Inventory {
    std::string_view cpu_model, gpu_model;
    std::set<std::string_view> gpus;
  };

  struct RepeatedFinding {
    Finding first;
    int64_t count = 0;
  };

  // The key refers to the records, which outlive this object.
  RankingEntry& get_entry(std::string_view host, const Component& component) {
    RankingEntry& entry = entries_[component.id.empty() ? EntryKey{host, "", ""}
                                                        : EntryKey{host, component.id, component.uuid}];
    if (entry.host.empty()) entry = {std::string(host), component.id, component.uuid};
    if (entry.model.empty()) entry.model = component.model;
    return entry;
  }

  RankingEntry& get_host(const RankingEntry& entry) { return entries_.at({entry.host, "", ""}); }

  static std::string format_subject(const RankingEntry& entry) {
    if (entry.id.empty()) return entry.host;
    return fmt::format("{} {}{}", entry.host, entry.id, entry.uuid.empty() ? "" : " (" + entry.uuid + ")");
  }

  // Returns whether `kind` is new for `entry`.
  static bool add_failure_kind(RankingEntry& entry, const std::string& kind) {
    if (std::ranges::count(entry.failure_kinds, kind) > 0) return false;
    entry.failure_kinds.push_back(kind);
    return true;
  }

  void add_failure(RankingEntry& entry, const char* kind, std::string text, const char* advice) {
    add_failure_kind(entry, kind);
    add_failure_kind(get_host(entry), kind);
    comparison_.findings.push_back({Severity::failure, kind, format_subject(entry), std::move(text), advice});
  }

  // Keeps the first failure of each kind for each subject, and the first warning or note of each kind.
  void import_finding(RankingEntry& entry, Finding finding) {
    const bool names_entry = finding.subject == "host" || finding.subject == entry.id;
    finding.subject = format_subject(entry) + (names_entry ? "" : " " + finding.subject);
    if (finding.severity != Severity::failure) {
      ++repeated_findings_.try_emplace({finding.kind, finding.severity}, RepeatedFinding{finding})
            .first->second.count;
    } else if (imported_failures_.emplace(finding.subject, finding.kind).second) {
      add_failure_kind(entry, finding.kind);
      add_failure_kind(get_host(entry), finding.kind);
      comparison_.findings.push_back(std::move(finding));
    }
  }

  const Distribution& add_distribution(const MetricRule& rule, Distribution distribution,
                                       const std::vector<Observation>& observations) {
    for (const Observation& observation : observations) distribution.values.push_back(observation.value);
    std::ranges::sort(distribution.values);
    distribution.unit = rule.unit;
    distribution.median = select_median(distribution.values, rule.has_min);
    const double deviation = std::max(comparison_.tolerance * distribution.median, rule.min_deviation);
    constexpr double infinity = std::numeric_limits<double>::infinity();
    distribution.min_accepted = rule.has_min ? distribution.median - deviation : -infinity;
    distribution.max_accepted = rule.has_max ? distribution.median + deviation : infinity;
    return comparison_.distributions.emplace_back(std::move(distribution));
  }

  // Returns whether it is accepted.
  bool check_observation(const MetricRule& rule, const Distribution& distribution,
                         const Observation& observation) {
    const auto [subject, value, peer] = observation;
    if (value >= distribution.min_accepted && value <= distribution.max_accepted) return true;
    const double median = distribution.median;
    add_failure(*subject, rule.kind,
                fmt::format("{}: {} {} is {}{} the median of {}",
                            peer != nullptr ? "network to " + *peer : distribution.quantity,
                            format_significant(value), rule.unit,
                            median > 0 ? fmt::format("{:.0f}% ", 100 * std::abs(value / median - 1)) : "",
                            value < median ? "below" : "above", format_significant(median)),
                rule.advice);
    return false;
  }

  // Returns the outliers' subjects.
  std::set<const RankingEntry*> check_group(Metric metric, Distribution description,
                                            const std::vector<Observation>& observations) {
    const MetricRule& rule = metric_rules.at(static_cast<size_t>(metric));
    const Distribution& distribution = add_distribution(rule, std::move(description), observations);
    std::set<const RankingEntry*> outliers;
    for (const Observation& observation : observations) {
      if (!check_observation(rule, distribution, observation)) outliers.insert(observation.subject);
      if (metric == Metric::rate && distribution.median > 0) record_rate(observation, distribution.median);
    }
    if (metric == Metric::rate && observations.size() == 1) {
      import_finding(*observations.front().subject, {Severity::warning, "no_peer", "host",
                                                     fmt::format("no other result has a {} on {}",
                                                                 distribution.quantity, distribution.model),
                                                     "Only equal cases on equal models are compared."});
    }
    return outliers;
  }

  void record_rate(const Observation& observation, double median) {
    for (RankingEntry* entry : {observation.subject, &get_host(*observation.subject)}) {
      if (entry->relative_rate && *entry->relative_rate <= observation.value / median) continue;
      entry->relative_rate = observation.value / median;
      entry->gflops = observation.value;
    }
  }

  // A slow port slows all paths of its host, so the host's best path is the port's rate. A path is reported
  // only if both of its ports are accepted.
  void check_network() {
    if (paths_.empty()) return;
    const auto check_ports = [&](const char* quantity, bool sends) {
      std::map<std::string_view, double> best_rates;
      for (const auto& [sender, rate, receiver] : paths_) {
        double& best_rate = best_rates[sends ? sender->host : *receiver];
        best_rate = std::max(best_rate, rate);
      }
      std::vector<Observation> ports;
      ports.reserve(best_rates.size());
      for (const auto& [host, rate] : best_rates) ports.push_back({&get_entry(host, {}), rate});
      return check_group(Metric::network, {quantity, "", ""}, ports);
    };
    const auto slow_senders = check_ports("network port, sending", true);
    const auto slow_receivers = check_ports("network port, receiving", false);
    const MetricRule& rule = metric_rules.at(static_cast<size_t>(Metric::network));
    const Distribution& distribution = add_distribution(rule, {"network between two hosts", "", ""}, paths_);
    for (const Observation& path : paths_) {
      if (!slow_senders.contains(path.subject) && !slow_receivers.contains(&get_entry(*path.peer, {})))
        check_observation(rule, distribution, path);
    }
  }

  // A host's peers ran the same command on the same models. One with no GPU has the peers of its CPU model.
  void check_gpu_counts() {
    using PeerKey = std::array<std::string_view, 3>;
    std::map<PeerKey, std::vector<double>> counts;
    for (const auto& [key, inventory] : inventories_) {
      for (const std::string_view gpu_model : std::set<std::string_view>{inventory.gpu_model, ""})
        counts[{key.first, inventory.cpu_model, gpu_model}].push_back(
            static_cast<double>(inventory.gpus.size()));
    }
    for (auto& [key, list] : counts) std::ranges::sort(list);
    for (const auto& [key, inventory] : inventories_) {
      const double expected =
          select_median(counts[{key.first, inventory.cpu_model, inventory.gpu_model}], true);
      if (static_cast<double>(inventory.gpus.size()) >= expected) continue;
      import_finding(get_entry(key.second, {}),
                     {Severity::failure, "missing_device", "host",
                      fmt::format("has {} GPU(s), and its peers have {}", inventory.gpus.size(), expected),
                      "See `dgemm_bench devices` on that host, and its kernel log."});
    }
  }

  // By severity and kind. Repeated advice is given once, at its last finding.
  void order_findings() {
    Findings& findings = comparison_.findings;
    std::ranges::stable_sort(findings, [](const Finding& a, const Finding& b) {
      return std::tie(b.severity, a.kind) < std::tie(a.severity, b.kind);
    });
    for (size_t i = 0; i + 1 < findings.size(); ++i) {
      if (findings[i].advice == findings[i + 1].advice) findings[i].advice.clear();
    }
  }

  using EntryKey = std::array<std::string_view, 3>;  // Host, id and UUID.

  Comparison comparison_;
  std::map<EntryKey, RankingEntry> entries_;
  // By metric, quantity and model.
  std::map<std::tuple<Metric, std::string_view, std::string_view>, std::vector<Observation>> groups_;
  std::vector<Observation> paths_;
  std::map<std::pair<std::string_view, std::string_view>, Inventory> inventories_;  // By command and host.
  std::map<std::pair<std::string, Severity>, RepeatedFinding> repeated_findings_;
  std::set<std::pair<std::string, std::string>> imported_failures_;  // Subject and kind.
};

}  // namespace

Comparison compare_results(const std::vector<ResultRecord>& records, double tolerance) {
  Comparator comparator(tolerance);
  for (const ResultRecord& record : records) comparator.add_record(record);
  return comparator.finish();
}

std::string format_significant(double value) {
  return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace caldgemm::bench
