package job

import (
	"context"
	"fmt"
	"maps"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/objectvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/peers"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// What changing an attribute does, for its description.
const (
	newRun  = " Changing it starts a new run."
	moves   = " Changing it moves a queued job, and leaves a finished one finished."
	inPlace = " It changes in place."
)

var absolutePath = stringvalidator.RegexMatches(regexp.MustCompile(`^/[^:]+$`), `must be an absolute path below the root with no colon, such as "/fsx"`)

func (*jobResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A distributed job with one rank on each node: a headless Service and an Indexed Job, " +
			"or a JobSet when it may restart. GPUs, EFAs, hugepages and the launcher's variables are derived.",
		Attributes: map[string]schema.Attribute{
			"timeouts": timeouts.Attributes(ctx, timeouts.Opts{
				Create: true, CreateDescription: "Limit on waiting for the cluster, the group and the start. Default: an hour more than `start_timeout`.",
				Delete: true, DeleteDescription: "Limit on waiting for the pods to go. Default: 10 minutes more than `stop_grace_period`.",
			}),
		},
	}
	for _, group := range []map[string]schema.Attribute{placeAttributes(), programAttributes(), shareAttributes(), podAttributes(), lifeAttributes(), outputAttributes()} {
		maps.Copy(resp.Schema.Attributes, group)
	}
}

func placeAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"name": schema.StringAttribute{Required: true, Validators: []validator.String{stringvalidator.LengthAtLeast(1)},
			MarkdownDescription: "The name of the Job and its Service, and the start of every host name. With the last rank's number it must fit a DNS label." + newRun},
		"namespace":      defaulted("default", "An existing namespace.", newRun, tfkit.DNSLabel),
		"cluster_domain": defaulted(peers.DefaultDomain, "The cluster's DNS domain.", newRun, tfkit.ObjectName),
		"cluster_name": schema.StringAttribute{Required: true, Validators: []validator.String{stringvalidator.LengthAtLeast(1)},
			MarkdownDescription: "The EKS cluster. Use `efa_cluster`'s `id`, so that the job follows a replacement." + moves},
		"node_group_name": text("The managed node group to run on, which need have no nodes yet. Set this or `node_selector`."+moves,
			stringvalidator.LengthAtLeast(1)),
		"node_selector": textMap("Labels of the nodes to run on, for a job across groups or on nodes that EKS does not manage."+moves,
			mapvalidator.SizeAtLeast(1), mapvalidator.KeysAre(tfkit.LabelKey), mapvalidator.ValueStringsAre(tfkit.LabelValue)),
		"num_nodes": schema.Int64Attribute{Required: true, Validators: []validator.Int64{int64validator.Between(1, workload.MaxNodes)},
			MarkdownDescription: fmt.Sprintf("The number of nodes, each with one pod; at most %d.", workload.MaxNodes) + newRun},
	}
}

func programAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"image": schema.StringAttribute{Required: true, MarkdownDescription: "The container image. It needs `/bin/sh`, and `getent` or `nslookup`." + newRun,
			Validators: []validator.String{stringvalidator.RegexMatches(regexp.MustCompile(`^[!-~]+$`), "must be an image name, with no space or line break")}},
		"command": schema.ListAttribute{Required: true, ElementType: types.StringType,
			Validators:          []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues()},
			MarkdownDescription: "The program and its arguments, which replace the image's entrypoint. No shell is involved, but `$(NAME)` expands." + newRun},
		"args": textList("Further arguments, after `command`." + newRun),
		"launcher": defaulted(workload.Torchrun, "Whose variables the pods get: `torchrun`, `jax`, `mpi` or `none`. Under `mpi` only rank 0 runs `command`.",
			newRun, stringvalidator.OneOf(workload.Torchrun, workload.JAX, workload.MPI, workload.NoLauncher)),
		"master_port": schema.Int64Attribute{Optional: true, Computed: true, Default: int64default.StaticInt64(workload.DefaultMasterPort),
			Validators:          []validator.Int64{int64validator.Between(1, 65535)},
			MarkdownDescription: fmt.Sprintf("The port on rank 0 at which the ranks meet. Default: `%d`.", workload.DefaultMasterPort) + newRun},
		"env": textMap("Variables, which win over the provider's and the image's. `$(NAME)` refers to another. They are stored in state."+newRun,
			mapvalidator.KeysAre(tfkit.EnvName)),
		"env_from_secrets": schema.MapNestedAttribute{Optional: true,
			MarkdownDescription: "Variables whose values come from Secrets in the job's namespace, and never enter state." + newRun,
			Validators:          []validator.Map{mapvalidator.KeysAre(tfkit.EnvName), mapvalidator.NoNullValues()},
			NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
				"secret_name": schema.StringAttribute{Required: true, MarkdownDescription: "The Secret.", Validators: []validator.String{tfkit.ObjectName}},
				"key":         schema.StringAttribute{Required: true, MarkdownDescription: "The key in it.", Validators: []validator.String{stringvalidator.LengthAtLeast(1)}},
			}}},
		"files":       textMap("Text files to put in each pod, read-only and executable, by path. A relative path is below `working_dir`." + newRun),
		"working_dir": text("Where `command` runs. Default: `"+workload.DefaultWorkingDir+"` if `files` has a relative path, or else the image's."+newRun, stringvalidator.Any(absolutePath, stringvalidator.OneOf("/"))),
	}
}

func shareAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"processes_per_node": count(1, "Processes that the launcher starts on each node. Default: one a GPU for `torchrun` and `mpi`, or else 1."+newRun),
		"gpus_per_node":      count(0, "GPUs for each pod. Default: all of the node's."+newRun),
		"efa_per_node":       count(0, "EFAs for each pod. Default: all of the node's."+newRun),
		"require_efa": schema.BoolAttribute{Optional: true,
			MarkdownDescription: "Whether NCCL must use EFA or stop, rather than fall back to TCP. Default: true for a job on several nodes with GPUs or EFAs." + newRun},
		"cpu":       quantity("CPU to request for each pod, with no limit. Default: none."),
		"memory":    quantity("Memory to request for each pod, and its limit. Default: a request of 256Mi and no limit."),
		"hugepages": quantity("Memory in 2 MiB pages for each pod. Default: 5120Mi with all of a node's EFAs, and in proportion with fewer."),
		"shm_size":  quantity("The size of `/dev/shm`, which counts toward `memory`. Default: as much as the pod may use."),
	}
}

func podAttributes() map[string]schema.Attribute {
	credential := func(description string) schema.StringAttribute {
		return schema.StringAttribute{Required: true, WriteOnly: true, MarkdownDescription: description, Validators: []validator.String{stringvalidator.LengthAtLeast(1)}}
	}
	password := credential("The password or token.")
	password.Sensitive = true
	const metadataNote = " A change reaches the Job at once; pods keep theirs until the next run."
	return map[string]schema.Attribute{
		"volumes": schema.ListNestedAttribute{Optional: true, Validators: []validator.List{listvalidator.NoNullValues()},
			MarkdownDescription: "Mounts, each with one of `claim_name`, `host_path`, `config_map_name` and `secret_name`." + newRun,
			NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
				"mount_path":      schema.StringAttribute{Required: true, MarkdownDescription: "Where it appears in the container.", Validators: []validator.String{absolutePath}},
				"sub_path":        text("A path inside the source to mount. Default: all of it."),
				"read_only":       schema.BoolAttribute{Optional: true, Computed: true, Default: booldefault.StaticBool(false), MarkdownDescription: "Whether writes are refused. Default: `false`."},
				"claim_name":      text("A PersistentVolumeClaim, such as one for FSx.", tfkit.ObjectName),
				"host_path":       text("A directory that exists on every node.", absolutePath),
				"config_map_name": text("A ConfigMap.", tfkit.ObjectName),
				"secret_name":     text("A Secret.", tfkit.ObjectName),
			}}},
		"service_account_name": text("The pods' service account. Default: the namespace's own."+newRun, tfkit.ObjectName),
		"image_pull_secrets":   textList("Existing Secrets with registry credentials."+newRun, tfkit.ObjectName),
		"registry_auth_wo": schema.SingleNestedAttribute{Optional: true, WriteOnly: true,
			MarkdownDescription: "A registry credential that is in no plan or state. Its Secret lives and dies with the job. Needs Terraform 1.11.",
			Validators:          []validator.Object{objectvalidator.AlsoRequires(path.MatchRoot("registry_auth_wo_version"))},
			Attributes: map[string]schema.Attribute{
				"server": credential("The registry's host, such as `nvcr.io`."), "username": credential("The user name."), "password": password,
			}},
		"registry_auth_wo_version": schema.Int64Attribute{Optional: true, Validators: []validator.Int64{int64validator.AlsoRequires(path.MatchRoot("registry_auth_wo"))},
			MarkdownDescription: "Change this number to send `registry_auth_wo` again, in place. Adding or removing it starts a new run."},
		"labels": textMap("Labels for the Job and its pods. `"+workload.QueueLabel+"` hands the job to Kueue, and changing that one starts a new run."+metadataNote,
			mapvalidator.KeysAre(tfkit.LabelKey, notOurs), mapvalidator.ValueStringsAre(tfkit.LabelValue)),
		"annotations": textMap("Annotations for the Job and its pods."+metadataNote, mapvalidator.KeysAre(tfkit.LabelKey, notOurs)),
		"pod_patch": text("A strategic merge patch for the pod, in YAML or JSON, beginning with `metadata` or `spec`. The job's container is `" +
			workload.MainContainer + "`. Changing its content, not its layout, starts a new run."),
	}
}

func lifeAttributes() map[string]schema.Attribute {
	flag := func(value bool, description string) schema.BoolAttribute {
		return schema.BoolAttribute{Optional: true, Computed: true, Default: booldefault.StaticBool(value),
			MarkdownDescription: fmt.Sprintf("%s Default: `%t`.%s", description, value, inPlace)}
	}
	return map[string]schema.Attribute{
		"max_restarts": schema.Int64Attribute{Optional: true, Computed: true, Default: int64default.StaticInt64(0), Validators: []validator.Int64{int64validator.Between(0, 1_000_000)},
			MarkdownDescription: "How often all ranks restart together after one fails. Above 0 the job is a JobSet, which the cluster must have. Default: `0`." + newRun},
		"max_duration":      text("Limit on each attempt's time on its nodes, such as `72h`. Default: none."+newRun, tfkit.Duration),
		"stop_grace_period": text("Time between SIGTERM and SIGKILL, for a last checkpoint. Default: `30s`."+newRun, tfkit.Duration),
		"start_timeout": defaulted(fmt.Sprintf("%.0fm", workload.DefaultStartTimeout.Minutes()),
			"How long the first attempt may take to start all ranks before it frees its GPUs. Waiting for a block or for Kueue does not count.", inPlace, tfkit.Duration),
		"run_id":           text("Any text. Changing it starts exactly one new run, and stops the old one even if it is running."),
		"allow_disruption": flag(false, "Whether a change may stop the job while it is running, with no change of `run_id`."),
		"wait_for_start":   flag(true, "Whether the apply waits until every rank runs."),
	}
}

func outputAttributes() map[string]schema.Attribute {
	output := func(description string) schema.StringAttribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: description}
	}
	number := func(description string) schema.Int64Attribute {
		return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
	}
	return map[string]schema.Attribute{
		"id":          output("`CLUSTER/NAMESPACE/NAME/RUN`, which is new for every run."),
		"hostnames":   schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "Each node's full DNS name, in rank order. Known at plan."},
		"master_addr": output("Rank 0's full DNS name. Known at plan."),
		"status":      output("`queued`, `running`, `succeeded` or `failed` at the last refresh; `vanished` if the job left the cluster with no recorded result."),
		"restarts":    number("How often the ranks have restarted."),
		"drift":       tfkit.DriftAttribute(),
		"failure": schema.SingleNestedAttribute{Computed: true,
			MarkdownDescription: "The first cause of a failed run, and null for any other. A field that the cluster no longer knows is null.",
			Attributes: map[string]schema.Attribute{
				"rank":        number("The node rank that failed first."),
				"node_name":   output("Its node."),
				"instance_id": output("Its EC2 instance."),
				"reason":      output("A word such as `Error`, `OutOfMemory`, `NodeLost` or `MaxDurationExceeded`. The troubleshooting guide lists them."),
				"exit_code":   number("The exit code of its container."),
				"message":     output("What happened and what to do. It holds no log lines."),
			}},
	}
}

var notOurs = tfkit.Rule{Want: "a key of your own", Faults: func(key string) []string {
	if workload.IsOwnKey(key) {
		return []string{"the provider marks the job's objects with it"}
	}
	return nil
}}

func text(description string, validators ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: validators}
}

func defaulted(value, description, effect string, validators ...validator.String) schema.StringAttribute {
	attribute := text(fmt.Sprintf("%s Default: `%s`.%s", description, value, effect), validators...)
	attribute.Computed, attribute.Default = true, stringdefault.StaticString(value)
	return attribute
}

func quantity(description string) schema.StringAttribute {
	return text(description+" Changing its value, not its spelling, starts a new run.", tfkit.Quantity)
}

func count(least int64, description string) schema.Int64Attribute {
	return schema.Int64Attribute{Optional: true, MarkdownDescription: description, Validators: []validator.Int64{int64validator.Between(least, 4096)}}
}

func textList(description string, each ...validator.String) schema.ListAttribute {
	return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description,
		Validators: []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(each...)}}
}

func textMap(description string, validators ...validator.Map) schema.MapAttribute {
	return schema.MapAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description,
		Validators: append(validators, mapvalidator.NoNullValues())}
}
