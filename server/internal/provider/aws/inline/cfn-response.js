// Answers a custom resource's request, as CloudFormation's module of this name does.
exports.SUCCESS = "SUCCESS";
exports.FAILED = "FAILED";

exports.send = (event, context, status, data, physicalResourceId, noEcho) => {
  const { StackId, RequestId, LogicalResourceId, ResponseURL } = event;
  const body = JSON.stringify({
    StackId,
    RequestId,
    LogicalResourceId,
    Status: status,
    Reason: `See the log stream ${context.logStreamName}`,
    PhysicalResourceId: physicalResourceId || context.logStreamName,
    NoEcho: Boolean(noEcho),
    Data: data,
  });
  return fetch(ResponseURL, { method: "PUT", body })
    .catch((error) => console.log("The answer was not delivered:", error))
    .then(() => context.done?.());
};
