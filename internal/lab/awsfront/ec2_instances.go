package awsfront

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const maxTopologyIDs = 100

// Instance is what tests see of a node group's instance.
type Instance struct {
	ID, NodeName, State, Zone, Type, Release, TemplateVersion string
	Tags                                                      map[string]string
}

// Instances lists a node group's running instances, oldest first. An empty name matches every cluster or group.
func (a *Account) Instances(cluster, group string) []Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	found := where(sorted(a.instances), func(i *instance) bool {
		return i.state == running && cmp.Or(cluster, *i.group.ClusterName) == *i.group.ClusterName && cmp.Or(group, *i.group.NodegroupName) == *i.group.NodegroupName
	})
	slices.SortFunc(found, func(x, y *instance) int { return x.serial - y.serial })
	return each(found, func(i *instance) Instance {
		return Instance{
			ID: i.id, NodeName: i.node.Name, State: string(i.state), Zone: i.node.Zone, Type: i.node.InstanceType,
			Release: i.spec.release, TemplateVersion: aws.ToString(deref(i.spec.template).Version), Tags: merged(a.tags[i.id]),
		}
	})
}

// TerminateInstance loses an instance without warning. Its group replaces it.
func (a *Account) TerminateInstance(id string) { a.change(func() { a.terminate(a.instances[id]) }) }

var instanceCatalog = catalog[*instance]{
	missing: missingID("InvalidInstanceID.NotFound", "instance ID"),
	facets: func(i *instance) facets {
		groups := i.spec.groups
		if i.state == terminated {
			groups = nil
		}
		return facets{
			"instance-id": {i.id}, "instance-state-name": {string(i.state)}, "instance-type": {i.node.InstanceType},
			"availability-zone": {i.node.Zone}, "subnet-id": {*i.subnet.SubnetId}, "vpc-id": {*i.subnet.VpcId},
			"private-dns-name": {i.node.Name}, "placement-group-name": {deref(i.placement).name},
			"capacity-reservation-id": {deref(i.reservation).id}, "instance.group-id": groups, "network-interface.group-id": groups,
		}
	},
}

func (r *request) describeInstances(in *ec2.DescribeInstancesInput) (*ec2.DescribeInstancesOutput, error) {
	found, err := instanceCatalog.find(r.Account, r.instances, in.InstanceIds, in.Filters)
	return &ec2.DescribeInstancesOutput{Reservations: each(found, func(i *instance) ec2types.Reservation {
		return ec2types.Reservation{ReservationId: new("r" + i.id[1:]), OwnerId: &r.ID, Instances: []ec2types.Instance{r.describeInstance(i)}}
	})}, err
}

func (a *Account) describeInstance(i *instance) ec2types.Instance {
	code := map[ec2types.InstanceStateName]int32{running: 16, shuttingDown: 32, terminated: 48}[i.state]
	out := ec2types.Instance{
		InstanceId: &i.id, InstanceType: i.spec.info.InstanceType, ImageId: new(i.spec.imageID()), LaunchTime: &i.launched,
		State: &ec2types.InstanceState{Name: i.state, Code: &code}, Tags: tagList(a.tags[i.id]), PrivateDnsName: new(""),
		Placement:             &ec2types.Placement{AvailabilityZone: &i.node.Zone, GroupName: new(deref(i.placement).name)},
		CapacityReservationId: optional(deref(i.reservation).id),
	}
	if i.state == terminated {
		return out
	}
	out.PrivateDnsName, out.PrivateIpAddress = &i.node.Name, &i.interfaces[0].address
	out.SubnetId, out.VpcId, out.SecurityGroups = i.subnet.SubnetId, i.subnet.VpcId, groupIdentifiers(i.interfaces[0].groups)
	out.RootDeviceName = new(i.spec.rootDevice)
	out.BlockDeviceMappings = each(i.volumes, func(v volume) ec2types.InstanceBlockDeviceMapping {
		return ec2types.InstanceBlockDeviceMapping{DeviceName: &v.device, Ebs: &ec2types.EbsInstanceBlockDevice{VolumeId: &v.id, DeleteOnTermination: new(true)}}
	})
	out.NetworkInterfaces = each(i.interfaces, func(eni *networkInterface) ec2types.InstanceNetworkInterface {
		return ec2types.InstanceNetworkInterface{
			NetworkInterfaceId: &eni.id, InterfaceType: &eni.kind, Groups: groupIdentifiers(eni.groups), PrivateIpAddress: optional(eni.address),
			Attachment: &ec2types.InstanceNetworkInterfaceAttachment{NetworkCardIndex: &eni.card, DeviceIndex: &eni.device},
		}
	})
	return out
}

func (r *request) terminateInstances(in *ec2.TerminateInstancesInput) (*ec2.TerminateInstancesOutput, error) {
	found, err := instanceCatalog.find(r.Account, r.instances, in.InstanceIds, nil)
	if err != nil || len(in.InstanceIds) == 0 {
		return nil, cmp.Or(err, refuse("MissingParameter", "No instances specified"))
	}
	return &ec2.TerminateInstancesOutput{TerminatingInstances: each(found, func(i *instance) ec2types.InstanceStateChange {
		previous := r.describeInstance(i).State
		r.terminate(i)
		return ec2types.InstanceStateChange{InstanceId: &i.id, PreviousState: previous, CurrentState: r.describeInstance(i).State}
	})}, nil
}

type volume struct {
	id, instance, device string
	ebs                  ec2types.LaunchTemplateEbsBlockDevice
}

var volumeCatalog = catalog[volume]{
	missing: missingID("InvalidVolume.NotFound", "volume"),
	facets: func(v volume) facets {
		return facets{"volume-id": {v.id}, "attachment.instance-id": {v.instance}, "status": {"in-use"}}
	},
}

func (r *request) describeVolumes(in *ec2.DescribeVolumesInput) (*ec2.DescribeVolumesOutput, error) {
	volumes := map[string]volume{}
	for _, i := range r.instances {
		for _, v := range i.volumes {
			volumes[v.id] = v
		}
	}
	found, err := volumeCatalog.find(r.Account, volumes, in.VolumeIds, in.Filters)
	return &ec2.DescribeVolumesOutput{Volumes: each(found, func(v volume) ec2types.Volume {
		return ec2types.Volume{
			VolumeId: &v.id, Size: v.ebs.VolumeSize, VolumeType: v.ebs.VolumeType, Encrypted: new(aws.ToBool(v.ebs.Encrypted)),
			State: ec2types.VolumeStateInUse, Tags: tagList(r.tags[v.id]),
			Attachments: []ec2types.VolumeAttachment{{VolumeId: &v.id, InstanceId: &v.instance, Device: &v.device, State: ec2types.VolumeAttachmentStateAttached}},
		}
	})}, err
}

func (r *request) describeInstanceTopology(in *ec2.DescribeInstanceTopologyInput) (*ec2.DescribeInstanceTopologyOutput, error) {
	if len(in.InstanceIds) > maxTopologyIDs {
		return nil, invalidValue("At most %d instance IDs can be specified.", maxTopologyIDs)
	}
	found, err := instanceCatalog.find(r.Account, r.instances, in.InstanceIds, in.Filters)
	found = where(found, func(i *instance) bool {
		grouped := len(in.GroupNames) == 0 || slices.Contains(in.GroupNames, deref(i.placement).name)
		return i.state == running && grouped && i.networkNodes() != nil
	})
	return &ec2.DescribeInstanceTopologyOutput{Instances: each(found, func(i *instance) ec2types.InstanceTopology {
		return ec2types.InstanceTopology{
			InstanceId: &i.id, InstanceType: &i.node.InstanceType, AvailabilityZone: &i.node.Zone, ZoneId: new(zoneID(i.node.Zone)),
			GroupName: optional(deref(i.placement).name), NetworkNodes: i.networkNodes(),
		}
	})}, err
}

// networkNodes places an instance in a tree, top down, in which four neighbours share each parent.
func (i *instance) networkNodes() (nodes []string) {
	name, layers := i.node.InstanceType, 3
	listed := slices.ContainsFunc([]string{"p3dn", "p4d", "p5", "p6", "trn", "hpc", "g6e", "g7e"}, func(family string) bool { return strings.HasPrefix(name, family) })
	if !listed || name == "p5.4xlarge" {
		return nil
	}
	if strings.HasPrefix(name, "p6-b") {
		layers = 4
	}
	for layer := range layers {
		hash := fnv.New64()
		_, _ = fmt.Fprint(hash, i.node.Zone, layer, i.serial>>(2*(layers-layer)))
		nodes = append(nodes, fmt.Sprintf("nn-0%016x", hash.Sum64()))
	}
	return nodes
}
