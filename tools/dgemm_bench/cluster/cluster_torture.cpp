#include "tools/dgemm_bench/cluster/cluster_torture.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "caldgemm/comm/device_identity.hpp"
#include "caldgemm/platform/output_path.hpp"
#include "tools/dgemm_bench/cluster/comparison_output.hpp"
#include "tools/dgemm_bench/cluster/link_check.hpp"
#include "tools/dgemm_bench/cluster/mpi_job.hpp"
#include "tools/dgemm_bench/health/gpu_inventory.hpp"
#include "tools/dgemm_bench/output/progress.hpp"
#include "tools/dgemm_bench/output/result.hpp"

namespace caldgemm::bench {
namespace {

// Collective. Leaves each device to the lowest rank of the node that sees it.
void remove_claimed_devices(Communicator& node, std::vector<DevicePtr>& devices) {
  for (int rank = 0; rank < node.get_size(); ++rank) {
    std::string own;
    for (const DevicePtr& device : devices) own += identify_device(device->get_info()) + '\n';
    const std::string claimed = '\n' + broadcast_text(node, rank, own);
    std::erase_if(devices, [&](const DevicePtr& device) {
      return rank < node.get_rank() &&
             claimed.find('\n' + identify_device(device->get_info()) + '\n') != std::string::npos;
    });
  }
}

class ClusterTorture {
 public:
  ClusterTorture(MpiCommunicator& world, const CommonOptions& common, const TortureOptions& options)
      : world_(world), node_(world.split_by_node()), common_(common), options_(options) {}

  ExitCode run() {
    check_network();
    test_own_devices();
    const std::string text = report_ ? format_own_result() : "";
    const std::vector<std::string> texts = gather_texts(world_, 0, text);
    const bool has_cluster_output = is_same_on_all_ranks(common_.output);
    if (!has_cluster_output) {
      for (const std::string& line : gather_texts(world_, find_first_rank(world_, common_.output), text))
        append_to_output(common_, line);
    }
    const bool has_cluster_page = is_same_on_all_ranks(options_.html);
    if (is_writer_of(options_.html) && !has_cluster_page)
      write_page(common_, options_.html, make_torture_page(*report_));

    const bool passed =
        world_.get_rank() > 0 || report_comparison(has_cluster_output, has_cluster_page, texts);
    const bool all_passed = sum_over_ranks(world_, passed ? 0 : 1) == 0;
    if (is_writer_of(options_.save_baseline))
      save_passed_baseline(options_.save_baseline, *report_, all_passed);
    wait_for_all_ranks(world_);
    if (report_ && report_->record.hung) std::_Exit(exit_failed);
    return all_passed ? exit_verified : exit_failed;
  }

 private:
  void check_network() {
    Progress progress;
    progress.begin("checking the links between the hosts");
    const bool is_leader = node_->get_rank() == 0;
    const auto leaders = world_.split(is_leader ? 0 : 1, world_.get_rank());
    if (is_leader) links_ = check_links(*leaders, get_host_name());
    wait_for_all_ranks(world_);
  }

  // A host that cannot start is one finding in the comparison, and does not end the others' runs.
  void test_own_devices() {
    const auto record_failure = [this](const Error& error) {
      report_.emplace().findings.push_back({Severity::failure, "not_started", "host", error.what()});
    };
    const Settings settings = common_.settings.handle()->resolve();
    Selection selection;
    try {
      selection = select_torture_devices(settings);
    } catch (const Error& error) {
      record_failure(error);
    }
    remove_claimed_devices(*node_, selection.devices);
    const auto sum_over_node = [this](int64_t count) {
      return std::llround(sum_over_ranks(*node_, static_cast<double>(count)));
    };
    const HostDeviceCounts counts{sum_over_node(std::ssize(selection.devices)),
                                  sum_over_node(count_gpus(selection.devices))};
    try {
      if (!selection.devices.empty()) report_ = test_devices(settings, selection, counts, options_);
    } catch (const Error& error) {
      record_failure(error);
    }
    for (const LinkResult& link : links_) {
      if (link.wrong_word_count == 0) continue;
      report_->findings.push_back(
          {Severity::failure, "wrong_data", "link from " + link.sender,
           fmt::format("{} of {} words arrived wrong", link.wrong_word_count, link.word_count),
           "Take the host that recurs in these findings out of service."});
    }
  }

  std::string format_own_result() {
    Json result = torture_to_json(*report_);
    for (const LinkResult& link : links_)
      result["network_bytes_per_second"][link.sender] = std::llround(link.bytes_per_second);
    add_provenance(common_, result, report_->devices);
    return dump_as_valid_utf8(result);
  }

  // Returns whether the cluster passed.
  bool report_comparison(bool writes_output, bool writes_page, const std::vector<std::string>& texts) const {
    std::vector<ResultRecord> records;
    for (const std::string& text : texts) {
      std::istringstream input(text);
      read_results(input, records);
    }
    const Comparison comparison = compare_results(records, options_.tolerance);
    if (!common_.json) print_comparison(comparison);
    if (common_.json || (writes_output && !common_.output.empty())) {
      Json object = comparison_to_json(comparison);
      for (const std::string& text : texts) object["results"].push_back(Json::parse(text));
      add_provenance(common_, object, {});
      if (common_.json) print_json_line(object);
      if (writes_output) append_to_output(common_, dump_as_valid_utf8(object));
    }
    if (writes_page) write_page(common_, options_.html, make_comparison_page(comparison));
    return !has_failure(comparison.findings);
  }

  // Collective.
  bool is_same_on_all_ranks(const std::string& path) {
    return sum_over_ranks(world_, find_first_rank(world_, path)) == 0;
  }

  // Collective. Whether this is the lowest rank that has a report and names `path`.
  bool is_writer_of(const std::string& path) {
    return find_first_rank(world_, report_ ? path : "") == world_.get_rank() && report_;
  }

  MpiCommunicator& world_;
  std::unique_ptr<MpiCommunicator> node_;
  const CommonOptions& common_;
  const TortureOptions& options_;
  std::vector<LinkResult> links_;        // Only the first rank of a node has any.
  std::optional<TortureReport> report_;  // Empty if lower ranks test all of this rank's devices.
};

}  // namespace

ExitCode run_cluster_torture(MpiCommunicator& world, const CommonOptions& common,
                             const TortureOptions& options) {
  return ClusterTorture(world, common, options).run();
}

}  // namespace caldgemm::bench
