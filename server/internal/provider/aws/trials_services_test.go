package aws

import (
	"path"
	"strings"
	"testing"
)

func identityTrials(t *testing.T, w world) map[string]trial {
	for _, name := range []string{"one", "two"} {
		w.make(t, "IAM::Role", args{"RoleName": name, "AssumeRolePolicyDocument": trust("ec2")})
	}
	w.make(t, "IAM::User", args{"UserName": "robot"})
	w.Moto.Must(t, "iam CreateGroup GroupName=staff")
	shared := w.make(t, "IAM::ManagedPolicy", args{"PolicyDocument": may("sqs:*")}).ID
	inline := func(name, action string) []any { return list(args{"PolicyName": name, "PolicyDocument": may(action)}) }
	policies := calls("iam GetRolePolicy RoleName=one&PolicyName=p", "iam GetRolePolicy RoleName=two&PolicyName=p", "iam ListGroupPolicies GroupName=staff")
	return map[string]trial{
		"IAM::Role": {
			properties: args{"RoleName": "app", "AssumeRolePolicyDocument": trust("ec2"), "Policies": inline("a", "s3:Get*"), "Description": "one"},
			changes:    args{"AssumeRolePolicyDocument": trust("lambda"), "Policies": inline("b", "s3:*"), "ManagedPolicyArns": list(shared), "Description": "two"},
			listings:   calls("iam GetRole RoleName=app", "iam ListRolePolicies RoleName=app", "iam ListAttachedRolePolicies RoleName=app"),
		},
		"IAM::InstanceProfile": {properties: args{"InstanceProfileName": "node", "Roles": list("one")}, changes: args{"Roles": list("two")}, listings: calls("iam ListInstanceProfiles")},
		"IAM::Policy": {
			properties: args{"PolicyName": "p", "PolicyDocument": may("s3:Get*"), "Roles": list("one"), "Groups": list("staff")},
			changes:    args{"PolicyDocument": may("s3:*"), "Roles": list("two")}, listings: policies,
		},
		"IAM::RolePolicy": {properties: args{"PolicyName": "p", "RoleName": "one", "PolicyDocument": args{"Statement": may("s3:Get*")["Statement"]}}, changes: args{"PolicyDocument": may("s3:*")}, listings: policies},
		"IAM::ManagedPolicy": {
			properties: args{"ManagedPolicyName": "reader", "PolicyDocument": may("s3:Get*"), "Roles": list("one")},
			changes:    args{"PolicyDocument": may("s3:*"), "Roles": nil, "Users": list("robot")},
			listings:   calls("iam GetPolicy PolicyArn="+w.arnOf("iam", "policy/reader"), "iam ListAttachedRolePolicies RoleName=one"), ignored: "DefaultVersionId UpdateDate",
		},
		"IAM::User": {
			properties: args{"UserName": "ada", "Policies": inline("a", "s3:Get*"), "Groups": list("staff"), "LoginProfile": args{"Password": "made-up-1A!"}},
			changes:    args{"Policies": nil, "Groups": nil, "ManagedPolicyArns": list(shared)},
			listings:   calls("iam GetUser UserName=ada", "iam ListUserPolicies UserName=ada", "iam ListGroupsForUser UserName=ada"),
		},
		"IAM::AccessKey": {
			properties: args{"UserName": "robot"}, changes: args{"Status": "Inactive"}, untraceable: true,
			listings: calls("iam ListAccessKeys UserName=robot", "iam GetUser UserName=robot"),
		},
	}
}

func serviceTrials(t *testing.T, w world) map[string]trial {
	role := attributeOf(t, w.make(t, "IAM::Role", args{"AssumeRolePolicyDocument": trust("lambda")}), "Arn")
	code := args{"Role": role, "Runtime": "python3.12", "Handler": "index.handler", "Code": args{"ZipFile": "def handler(event, context): pass"}}
	function, bucket := w.make(t, "Lambda::Function", code).ID, w.make(t, "S3::Bucket", nil).ID
	queue, topic := w.make(t, "SQS::Queue", nil), w.make(t, "SNS::Topic", nil).ID
	queueARN := attributeOf(t, queue, "Arn")
	code["FunctionName"], code["Environment"] = "worker", args{"Variables": args{"A": "1"}}
	open := func(action, resource string) args { return allow(action, args{"Principal": "*", "Resource": resource}) }
	named := "site-" + w.Account.ID
	jobs, news := strings.Replace(queue.ID, path.Base(queue.ID), "jobs", 1), w.arnOf("sns", "news")
	queueAt := func(url string) string {
		return `sqs GetQueueAttributes {"AttributeNames": ["All"], "QueueUrl": "` + url + `"}`
	}
	return map[string]trial{
		"S3::Bucket": {
			properties: args{
				"BucketName": named, "VersioningConfiguration": args{"Status": "Enabled"}, "WebsiteConfiguration": args{"IndexDocument": "index.html"},
				"BucketEncryption":          args{"ServerSideEncryptionConfiguration": list(args{"ServerSideEncryptionByDefault": args{"SSEAlgorithm": "AES256"}})},
				"NotificationConfiguration": args{"QueueConfigurations": list(args{"Event": "s3:ObjectCreated:*", "Queue": queueARN})},
			},
			changes: args{
				"VersioningConfiguration": nil, "WebsiteConfiguration": nil,
				"CorsConfiguration":      args{"CorsRules": list(args{"AllowedMethods": list("GET"), "AllowedOrigins": list("*"), "MaxAge": 60})},
				"LifecycleConfiguration": args{"Rules": list(args{"Id": "old", "Status": "Enabled", "ExpirationInDays": 30})},
			},
			listings: calls("s3 GET /", "s3 GET /"+named+"?tagging", "s3 GET /"+named+"?versioning", "s3 GET /"+named+"?cors", "s3 GET /"+named+"?lifecycle", "s3 GET /"+named+"?website"),
		},
		"S3::BucketPolicy": {
			properties: args{"Bucket": bucket, "PolicyDocument": open("s3:GetObject", "arn:aws:s3:::"+bucket+"/*")},
			changes:    args{"PolicyDocument": open("s3:*", "arn:aws:s3:::"+bucket+"/*")}, listings: calls("s3 GET /" + bucket + "?policy"),
		},
		"SQS::Queue": {
			properties: args{"QueueName": "jobs", "DelaySeconds": "5"}, changes: args{"DelaySeconds": nil, "VisibilityTimeout": 60},
			listings: calls(queueAt(jobs), `sqs ListQueueTags {"QueueUrl": "`+jobs+`"}`), ignored: "LastModifiedTimestamp",
		},
		"SQS::QueuePolicy": {
			properties: args{"Queues": list(queue.ID), "PolicyDocument": open("sqs:SendMessage", queueARN)}, changes: args{"PolicyDocument": open("sqs:*", queueARN)},
			listings: calls(queueAt(queue.ID)), ignored: "LastModifiedTimestamp",
		},
		"SNS::Topic": {
			properties: args{"TopicName": "news", "DisplayName": "News"}, changes: args{"DisplayName": nil, "Subscription": list(args{"Protocol": "sqs", "Endpoint": queueARN})},
			listings: calls("sns GetTopicAttributes TopicArn="+news, "sns ListTagsForResource ResourceArn="+news, "sns ListSubscriptions"),
		},
		"SNS::TopicPolicy": {
			properties: args{"Topics": list(topic), "PolicyDocument": open("sns:Publish", topic)}, changes: args{"PolicyDocument": open("sns:Subscribe", topic)},
			listings: calls("sns GetTopicAttributes TopicArn=" + topic),
		},
		"SNS::Subscription": {
			properties: args{"TopicArn": topic, "Protocol": "sqs", "Endpoint": queueARN, "RawMessageDelivery": true},
			listings:   calls("sns ListSubscriptions", "sns ListTagsForResource ResourceArn="+topic),
		},
		"CloudWatch::Alarm": {
			properties: args{
				"AlarmName": "busy", "Namespace": "AWS/EC2", "MetricName": "CPUUtilization", "Statistic": "Average", "Period": "60", "EvaluationPeriods": 2,
				"Threshold": "90", "ComparisonOperator": "GreaterThanThreshold", "Dimensions": list(args{"Name": "a", "Value": "b"}), "AlarmActions": list(topic),
			},
			changes: args{"Threshold": 70.5}, listings: calls("monitoring DescribeAlarms"), ignored: "AlarmConfigurationUpdatedTimestamp StateUpdatedTimestamp",
		},
		"Logs::LogGroup": {properties: args{"LogGroupName": "/app", "RetentionInDays": "7"}, changes: args{"RetentionInDays": nil}, listings: calls("logs DescribeLogGroups")},
		"SSM::Parameter": {
			properties: args{"Name": "/app/colour", "Type": "String", "Value": "red", "Tags": args{"a": "b"}}, changes: args{"Value": "blue"},
			listings: calls(`ssm GetParameter {"Name": "/app/colour"}`), ignored: "Version LastModifiedDate",
		},
		"DynamoDB::Table": {
			properties: args{
				"TableName": "items", "KeySchema": list(args{"AttributeName": "id", "KeyType": "HASH"}),
				"AttributeDefinitions":             list(args{"AttributeName": "id", "AttributeType": "S"}),
				"ProvisionedThroughput":            args{"ReadCapacityUnits": "5", "WriteCapacityUnits": "5"},
				"PointInTimeRecoverySpecification": args{"PointInTimeRecoveryEnabled": true},
			},
			changes: args{
				"ProvisionedThroughput": args{"ReadCapacityUnits": 9, "WriteCapacityUnits": 5},
				"GlobalSecondaryIndexes": list(args{
					"IndexName": "again", "KeySchema": list(args{"AttributeName": "id", "KeyType": "HASH"}), "Projection": args{"ProjectionType": "ALL"},
					"ProvisionedThroughput": args{"ReadCapacityUnits": 1, "WriteCapacityUnits": 1},
				}),
			},
			listings: calls(`dynamodb DescribeTable {"TableName": "items"}`), ignored: "NumberOfDecreasesToday",
		},
		"Lambda::Function": {
			properties: code, changes: args{"Timeout": 30, "Environment": args{"Variables": args{"B": "2"}}, "Code": args{"ZipFile": "def handler(event, context): return 1"}},
			listings: calls("lambda GET /2015-03-31/functions"), ignored: "LastModified",
		},
		"Lambda::Permission": {
			properties: args{"FunctionName": function, "Action": "lambda:InvokeFunction", "Principal": "sns.amazonaws.com", "SourceArn": topic},
			listings:   calls("lambda GET /2015-03-31/functions/" + function + "/policy"),
		},
	}
}
